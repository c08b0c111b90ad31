// The two routes of a file field. Their bodies are bytes, so `files/` serves them, and they are not among the OPERATIONS.
import * as v from 'valibot';
import type { Field } from '../../../shared/classes/context-class.ts';
import { type Access, scopedField } from '../../../shared/records/access.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { type StoredRecord, slotOf } from '../../../shared/records/slots.ts';
import type { RecordView } from '../../../shared/records/views/answers.ts';
import { type FileInfo, fileSchema } from '../../../shared/records/views/file-answers.ts';
import { className, described, evidence, RECORD_PATH, recordId, source, version } from './inputs.ts';
import { type AnyOperation, defineOperation, type Plan } from './operation.ts';
import { getRecord } from './reads.ts';
import { write } from './writes.ts';

const FILE_PATH = `${RECORD_PATH}/files/{field}`;
const address = { class: className, id: recordId, field: described(v.string(), 'A field of the type file.') };

const uploadInput = v.strictObject({
  ...address,
  expected_version: v.optional(described(version, 'The version you read. A versioned field needs it once it is set.')),
  evidence,
  premises: v.optional(
    described(v.pipe(v.array(v.string()), v.maxLength(LIMITS.premises)), 'Each is field:version, as for a write.'),
  ),
});
export type UploadInput = v.InferOutput<typeof uploadInput>;

/** It only describes the route. An upload ends as a `write`, under all the rules of one. */
export const uploadFile: AnyOperation = defineOperation({
  name: 'upload_file',
  method: 'PUT',
  path: FILE_PATH,
  inputsInQuery: true,
  description: "Replaces a file with the request's body. Its Content-Type is kept as the file's media type.",
  input: uploadInput,
  output: fileSchema,
  answer: () => null as never,
});

/** The input of the `write` that makes these bytes the field's value. */
export function writeOfUpload({ field, expected_version, evidence, ...input }: UploadInput, value: object): object {
  const premises = (input.premises ?? []).map((text, index) => {
    const [, name, number] = /^(.+):(\d{1,15})$/s.exec(text) ?? [];
    if (name === undefined) throw invalidAt(['premises', index], `must be field:version, not ${quote(text)}.`);
    return { field: name, version: Number(number) };
  });
  return { ...input, writes: [{ field, value, expected_version, evidence }], premises };
}

/** Refuses what that write would, and changes nothing. */
export const checkWrite: AnyOperation = {
  ...write,
  async plan(input, context) {
    const plan = (await write.plan?.(input, context)) as Plan;
    return { ...plan, call: { ...plan.call, name: 'check_write', args: { ...plan.call.args, upload: undefined } } };
  },
  answer: () => null,
};

const downloadInput = v.strictObject({
  ...address,
  version: v.optional(described(version, 'Gives CONFLICT unless the file is still at this version.')),
  ...source,
});
type DownloadInput = v.InferOutput<typeof downloadInput>;

export interface FoundFile extends FileInfo {
  /** Of its bytes. Callers never see it. */
  key: string;
}

/** A read of the record, whose answer says where the bytes are. */
export const downloadFile: AnyOperation = defineOperation({
  name: 'download_file',
  method: 'GET',
  path: FILE_PATH,
  description: "Gives a file's bytes, or one Range of them. The header Slateplane-Version has its version.",
  input: downloadInput,
  output: v.custom<FoundFile>(() => true),
  leaseToken: { reach: 'children' },
  plan(input, context) {
    fileField(context.caller.forReading(input.class, input.namespace), input.field);
    return getRecord.plan?.(readOf(input), context) as Plan<StoredRecord>;
  },
  answer(stored: StoredRecord, input, context) {
    const slot = slotOf(fileField(context.caller.forReading(input.class, input.namespace), input.field));
    // The view leaves out a field that the roles on this record do not read.
    const shown = (getRecord.answer(stored, readOf(input), context) as RecordView).fields[input.field];
    const latest = shown && stored.slots.find((one) => one.slot === slot)?.latest;
    if (shown && shown.version !== (input.version ?? shown.version)) {
      const stale = [{ field: input.field, version: shown.version }];
      throw new Refusal('CONFLICT', `The file ${quote(input.field)} has been replaced. Download it anew.`, { stale });
    }
    if (!shown || latest?.file === undefined) {
      throw new Refusal('NOT_FOUND', `The record ${quote(input.id)} has no file in ${quote(input.field)}.`);
    }
    return { ...(latest.value as FileInfo), version: shown.version, key: latest.file };
  },
});

function readOf({ field, version: _version, ...record }: DownloadInput): object {
  return { ...record, fields: [field] };
}

function fileField(access: Access, name: string): Field {
  const field = scopedField(access, 'read', name, ['field']);
  if ('type' in field && field.type === 'file') return field;
  throw invalidAt(['field'], `names ${quote(name)}, which is not of the type file. Read the record for its value.`);
}
