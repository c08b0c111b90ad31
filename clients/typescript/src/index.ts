export type { CallOptions, ChangeOptions, ReadOptions } from './call-options.ts';
export type { ClassClient } from './class-client.ts';
export { type Client, createClient } from './client.ts';
export { type ErrorCode, type ErrorDetails, SlateplaneError } from './error.ts';
export type * from './generated/answers.ts';
export type * from './generated/shaped.ts';
export type { BatchCall, BatchResult, BatchResults } from './records/batch.ts';
export type { DownloadedFile, FileContent, UploadOptions } from './records/files.ts';
export type { FollowClassOptions, FollowRecordOptions } from './records/follow.ts';
export type { UpdateOptions, Updater } from './records/update.ts';
export type { ClientOptions } from './requests/settings.ts';
export type * from './shape.ts';
export type { Claim } from './tasks/claim.ts';
export type { ClaimBatchCall } from './tasks/claim-batch.ts';
export type { ClaimOptions } from './tasks/run-job.ts';
export {
  ChildFailed,
  type ChildrenOptions,
  type Saved,
  type StepOptions,
  type WaitForOptions,
  Waiting,
} from './tasks/steps.ts';
export type { WaitOptions } from './tasks/wait-for-end.ts';
export type { WorkOptions } from './tasks/work.ts';
export type { Duration } from './values/duration.ts';
export { type Add, add, type Premises, UNSET } from './values/encode.ts';
