/**
 * A shell script for a busybox pod. It opens a TCP connection to each `HOST PORT` at once, and prints the names of
 * those that got through.
 */
function connectScript(targets: Record<string, string>) {
  const tries = Object.entries(targets).map(([name, target]) => `nc -w 3 ${target} -e /bin/true && echo ${name} &`);
  return `${tries.join('\n')}\nwait`;
}

/** The names, sorted, of the targets that a busybox pod can connect to. */
export async function reachable(kubectl, pod: string, targets: Record<string, string>) {
  const printed = await kubectl('exec', pod, '--', 'sh', '-c', connectScript(targets));
  return printed.split('\n').filter(Boolean).sort();
}
