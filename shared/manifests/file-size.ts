import { CST, Lexer } from 'yaml';

const MOST_TOKENS = 1_500_000;
const MOST_DOCUMENTS = 10_000;
const MOST_VALUES_IN_DOCUMENT = 200_000;
const MOST_VALUES_IN_FILE = 500_000;
const MOST_TEXT_MIB = 16;

/** Ends the reading of a file. */
export class TooLarge extends Error {
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

export interface Size {
  values: number;
  /** Of keys and scalars. */
  characters: number;
}

export const ONE_VALUE: Size = { values: 1, characters: 0 };

/** Counts what a file holds, and throws TooLarge as soon as that is too much. */
export interface SizeCounter {
  startDocument(line: number): void;
  add(size: Size, line: number): void;
}

export function createSizeCounter(): SizeCounter {
  let [documents, inDocument, inFile, characters] = [0, 0, 0, 0];
  return {
    startDocument(line) {
      if (++documents > MOST_DOCUMENTS) throw new TooLarge(line, `the file has more than ${MOST_DOCUMENTS} documents`);
      inDocument = 0;
    },
    add(size, line) {
      inDocument += size.values;
      inFile += size.values;
      characters += size.characters;
      const refuse = (what: string) => new TooLarge(line, `${what} once aliases are expanded`);
      if (inDocument > MOST_VALUES_IN_DOCUMENT) {
        throw refuse(`the document holds more than ${MOST_VALUES_IN_DOCUMENT} values`);
      }
      if (inFile > MOST_VALUES_IN_FILE) throw refuse(`the file holds more than ${MOST_VALUES_IN_FILE} values`);
      if (characters > MOST_TEXT_MIB * 2 ** 20) throw refuse(`the file holds more than ${MOST_TEXT_MIB} MiB of text`);
    },
  };
}

/** No value has two of one of these, so a document has at least as many values. */
const SIGNS = ['seq-item-ind', 'map-value-ind', 'comma', 'flow-seq-end', 'flow-map-end', 'anchor', 'tag'];

/** Throws TooLarge for a text that is plainly so. Its tokens cost no memory, where its syntax tree could take gigabytes. */
export function checkSizeUnparsed(text: string): void {
  const counters = new Map<string | null, SizeCounter>(SIGNS.map((sign) => [sign, createSizeCounter()]));
  let [tokens, line, isText] = [0, 1, false];
  for (const token of new Lexer().lex(text)) {
    const type: string | null = isText ? null : CST.tokenType(token);
    counters.get(type)?.add(ONE_VALUE, line);
    if (type === 'doc-start') for (const counter of counters.values()) counter.startDocument(line);
    for (let at = token.indexOf('\n'); at >= 0; at = token.indexOf('\n', at + 1)) line++;
    if (!isText && ++tokens > MOST_TOKENS) {
      throw new TooLarge(line, `the file has more than ${MOST_TOKENS} words, signs, spaces and line ends`);
    }
    isText = type === 'scalar';
  }
}
