/** Calls `load` once in `ms` for each key, however many ask. A failure is remembered too, for a few seconds at most. */
export function remembering<T>(ms: number, load: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const known = new Map<string, Promise<T>>();
  return (key) => {
    const earlier = known.get(key);
    if (earlier) return earlier;
    const loading = load(key);
    const forgetAfter = (delay: number) => setTimeout(() => known.delete(key), delay).unref();
    loading.then(
      () => forgetAfter(ms),
      () => forgetAfter(Math.min(ms, 5000)),
    );
    known.set(key, loading);
    return loading;
  };
}
