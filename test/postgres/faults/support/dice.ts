import { createHash } from 'node:crypto';

/** Choices that depend only on the seed and on whose they are. */
export function createDice(seed: number, owner: string) {
  let throws = 0;
  const below = (bound: number) =>
    createHash('sha256').update(`${seed}/${owner}/${throws++}`).digest().readUInt32BE() % bound;
  return {
    below,
    oneIn: (count: number) => below(count) === 0,
    pick: <Item>(items: readonly Item[]) => items[below(items.length)],
    shuffle: <Item>(items: readonly Item[]) =>
      items
        .map((item) => ({ item, place: below(2 ** 32) }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}

export type Dice = ReturnType<typeof createDice>;
