// Writes the clients' routes, types and error codes from the gateway's operations. With --check, only compares.
import { join } from 'node:path';
import { OPERATIONS } from '../../functions/gateway/operations/index.ts';
import { writeGenerated } from '../write-generated.ts';
import type { Emitter } from './model.ts';
import { emitPython } from './python.ts';
import { readContract } from './read-contract.ts';
import { emitTypeScript } from './typescript.ts';

const EMITTERS: Emitter[] = [emitTypeScript, emitPython];

process.chdir(join(import.meta.dirname, '../..'));
const contract = readContract(OPERATIONS);
writeGenerated(
  EMITTERS.flatMap((emit) => Object.entries(emit(contract))),
  'contract',
);
