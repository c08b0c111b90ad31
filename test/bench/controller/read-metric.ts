/** One sample of the controller's metrics, or 0 while it has none. `address` is a host and a port. */
export async function readMetric(address: string, name: string) {
  const text = await (await fetch(`http://${address}/metrics`)).text();
  return Number(new RegExp(`^${name} (\\S+)$`, 'm').exec(text)?.[1] ?? 0);
}
