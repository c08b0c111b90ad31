import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };

export function rootCommand(): Command {
  return new Command('slateplane').description(manifest.description).version(manifest.version);
}
