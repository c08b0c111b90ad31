// A worker process. It reads SLATEPLANE_URL, SLATEPLANE_TOKEN and SLATEPLANE_WORKER.
import { createClient, SlateplaneError } from 'slateplane-client';
import type { Changes } from './classes.ts';
import { writePatch } from './script.ts';

// It ends with the program that started it.
process.once('disconnect', () => process.exit());

await createClient()
  .class<Changes>('changes')
  .work(
    'build',
    async (claim) => {
      const patch = await writePatch(await claim.get(), claim.signal);
      await claim.release({ done: true, writes: { patch } });
    },
    {
      onError(error, id) {
        // The supervisor tells of failures. Only this process knows that it was stopped.
        if (error instanceof SlateplaneError)
          console.log(`${process.env.SLATEPLANE_WORKER} drops ${id}: ${error.message}`);
      },
    },
  );
