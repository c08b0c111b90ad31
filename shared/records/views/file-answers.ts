import * as v from 'valibot';

const whole = v.pipe(v.number(), v.integer());

/** A file field's value, with its version. */
export const fileSchema = v.object({
  version: whole,
  size: v.pipe(whole, v.description('In bytes.')),
  sha256: v.pipe(v.string(), v.description('In hexadecimal.')),
  media_type: v.string(),
});

export type FileInfo = v.InferOutput<typeof fileSchema>;
