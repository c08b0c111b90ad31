import { isRightToLeft } from '../format.ts';
import type { View } from './view.ts';

const KEPT_END = 8;
const graphemes = new Intl.Segmenter();

/** A name on one line. One that does not fit loses its middle, since names often differ only at their ends. */
export function Clipped({ text }: { text: string }): View {
  const letters = Array.from(graphemes.segment(text), ({ segment }) => segment);
  // Two boxes would each be laid out on their own, which would reorder a name in a right-to-left script.
  if (letters.length <= 2 * KEPT_END || isRightToLeft(text)) return <bdi title={text}>{text}</bdi>;
  return (
    <span class="clipped" title={text}>
      <span>{letters.slice(0, -KEPT_END).join('')}</span>
      <span>{letters.slice(-KEPT_END).join('')}</span>
    </span>
  );
}
