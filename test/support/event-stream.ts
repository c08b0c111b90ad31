export interface Frame {
  id?: string;
  event?: string;
  data?: ReturnType<typeof JSON.parse>;
}

/** Opens a stream of server-sent events. `frames` fills as they come, and `ended` resolves at its end. */
export async function openStream(url: string, token: string, headers: Record<string, string> = {}) {
  const leaving = new AbortController();
  const response = await fetch(url, {
    headers: { authorization: `Bearer ${token}`, accept: 'text/event-stream', ...headers },
    signal: leaving.signal,
  });
  const frames: Frame[] = [];
  async function read() {
    let rest = '';
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      const blocks = (rest + text).split('\n\n');
      rest = blocks.pop();
      for (const block of blocks) {
        const { data, ...frame } = Object.fromEntries(block.split('\n').map((line) => line.split(/: (.*)/s, 2)));
        frames.push({ ...frame, data: data && JSON.parse(data) });
      }
    }
  }
  return {
    response,
    frames,
    ended: response.ok ? read().catch(() => {}) : undefined,
    events: () => frames.filter(({ data, event }) => data && !event).map(({ data }) => data),
    close: () => leaving.abort(),
  };
}
