import { hasCode } from '../../../../clients/typescript/src/error.ts';
import type { ClassClient, ClassDescription } from '../../../../clients/typescript/src/index.ts';

/** A deleted class has no description, but its records can still be read. */
export async function describeClass(records: ClassClient, signal: AbortSignal): Promise<ClassDescription | undefined> {
  try {
    return await records.describe({ signal });
  } catch (error) {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
  }
}
