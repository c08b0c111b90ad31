import * as v from 'valibot';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import type { Refusal } from '../../../shared/records/refusal.ts';
import { batchSchema } from '../../../shared/records/views/answers.ts';
import { rememberRequest } from '../../../shared/store/calls/routine.ts';
import { className, described } from './inputs.ts';
import { type AnyOperation, type BatchedCall, defineOperation, isChange } from './operation.ts';

/** The operation that carries out several of these. */
export function batchOf(operations: readonly AnyOperation[]): AnyOperation {
  const members = operations.filter(({ input, isBatched }) => 'class' in input.entries && isBatched !== false);
  const byName = new Map(members.map((operation) => [operation.name, operation]));
  const call = v.objectWithRest(
    {
      operation: v.picklist([...byName.keys()]),
      idempotency_key: v.optional(described(v.string(), 'Its own, in a batch that is not atomic.')),
      worker: v.optional(v.string()),
      traceparent: v.optional(v.string()),
    },
    v.unknown(),
  );

  return defineOperation({
    name: 'batch',
    method: 'POST',
    path: '/v1/classes/{class}/batch',
    description:
      'Makes several calls on one class, and gives each one its ok or error, in order. With atomic, all are made or ' +
      'none, and an error has the index of its call.',
    input: v.strictObject({
      class: className,
      calls: v.pipe(
        v.array(call),
        v.minLength(1),
        v.maxLength(LIMITS.batchCalls),
        v.description("Each has an operation, and beside it that operation's arguments without class."),
      ),
      atomic: v.optional(v.boolean()),
    }),
    output: batchSchema,
    // Each of its calls is confined as it would be alone.
    leaseToken: { reach: 'rules' },
    // The batch's own part: the caller has a role, and its idempotency key is for this request.
    plan: (input, { caller }) => ({ call: rememberRequest({}), access: caller.forReading(input.class) }),
    answer: () => ({ results: [] }),
    unpack: ({ class: className, calls, atomic = false }) => ({
      isAtomic: atomic,
      calls: calls.flatMap(
        ({ operation: name, idempotency_key: idempotencyKey, worker, traceparent, ...args }): BatchedCall[] => {
          const operation = byName.get(name);
          if (!operation) return [];
          const refusal =
            checkMember(operation, args) ?? (atomic ? checkAtomic(operation, args, idempotencyKey) : undefined);
          args.class = className;
          return [{ operation, input: args, idempotencyKey, worker, traceparent, refusal }];
        },
      ),
    }),
  });
}

function checkMember(operation: AnyOperation, args: Record<string, unknown>): Refusal | undefined {
  if ('class' in args) return invalidAt(['class'], "is the batch's. Leave it out of its calls.");
  if (args.wait) return invalidAt(['wait'], `cannot be used in a batch. Call ${operation.name} alone to wait.`);
  return undefined;
}

function checkAtomic(
  operation: AnyOperation,
  args: Record<string, unknown>,
  key: string | undefined,
): Refusal | undefined {
  if (key !== undefined) return invalidAt(['idempotency_key'], 'goes on an atomic batch itself, and not on its calls.');
  if (isChange(operation) || (operation.name === 'get_record' && !args.archived)) return undefined;
  return invalidAt(['operation'], 'cannot be in an atomic batch, which takes changes and get_record of a live record.');
}
