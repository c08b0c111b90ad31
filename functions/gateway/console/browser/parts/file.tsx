import { useContext, useState } from 'hono/jsx/dom';
import type { FileInfo } from '../../../../../clients/typescript/src/index.ts';
import { messageOf } from '../../../../../shared/message-of.ts';
import { CurrentClass } from '../classes/class-view.ts';
import { inOwnDirection, sizeText } from '../format.ts';
import { Button } from './button.tsx';
import type { View } from './view.ts';

type FileValue = Omit<FileInfo, 'version'>;

/** An agent chooses the media type, so only those that a computer will not run get their extension. */
const EXTENSIONS = new Map([
  ['application/json', '.json'],
  ['application/pdf', '.pdf'],
  ['application/zip', '.zip'],
  ['image/jpeg', '.jpg'],
  ['image/png', '.png'],
  ['text/csv', '.csv'],
  ['text/markdown', '.md'],
  ['text/plain', '.txt'],
]);

/** The value, if it is that of a file field. */
export function useFileValue(field: string | undefined, value: unknown): FileValue | undefined {
  const type = useContext(CurrentClass)?.description?.fields[field ?? '']?.type;
  const file = value as Partial<FileValue> | null | undefined;
  const isFile =
    typeof file?.size === 'number' && typeof file.sha256 === 'string' && typeof file.media_type === 'string';
  return type === 'file' && isFile ? (file as FileValue) : undefined;
}

export function FileFacts({ file: { size, sha256, media_type } }: { file: FileValue }): View {
  return (
    <span>
      {sizeText(size)} <bdi class="muted">{media_type}</bdi>{' '}
      <code class="muted" title={`SHA-256 ${sha256}`}>
        {sha256.slice(0, 8)}
      </code>
    </span>
  );
}

interface DownloadProps {
  id: string;
  field: string;
  value: unknown;
  archived?: boolean;
}

/** Nothing, unless the field holds a file. It saves only the file that is on screen. */
export function Download({ id, field, value, archived }: DownloadProps): View | null {
  const records = useContext(CurrentClass)?.records;
  const file = useFileValue(field, value);
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState('');
  if (!file || !records) return null;

  const download = async (): Promise<void> => {
    setBusy(true);
    setProblem('');
    try {
      const { bytes, sha256 } = await records.download(id, field, { archived });
      if (sha256 !== file.sha256) throw new Error('The file has been replaced since you saw it.');
      const extension = EXTENSIONS.get(file.media_type.split(';')[0] ?? '') ?? '.bin';
      save(bytes, `${id}-${field}${extension}`);
    } catch (error) {
      setProblem(messageOf(error));
    }
    setBusy(false);
  };
  return (
    <div class="buttons">
      <Button label={`Download ${inOwnDirection(field)}`} onClick={isBusy ? undefined : download}>
        {isBusy ? 'Downloading…' : 'Download'}
      </Button>
      {problem && (
        <span class="tag bad" role="alert">
          {problem}
        </span>
      )}
    </div>
  );
}

/** Not under its own media type: a blob's address has the console's origin, where no page of an agent's may open. */
function save(bytes: Uint8Array<ArrayBuffer>, name: string): void {
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
