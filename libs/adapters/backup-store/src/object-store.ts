import type { Location, Reply } from '@billet/contracts';

/** Named files, in a folder or a bucket. A large one is written and read by a host, at a place that this gives it. */
export interface ObjectStore {
  /** By name, the size of each file in one folder, or with '' in all of them. */
  list(folder: string): Promise<Map<string, number>>;
  read(name: string): Promise<string>;
  write(name: string, text: string): Promise<void>;
  /** Removes the file if it is there, and any upload of it that has not ended. */
  remove(name: string): Promise<void>;
  beginUpload(name: string): Promise<Reply<'beginUpload'>>;
  partUrl(name: string, upload: string, number: number): Promise<string>;
  /** Gives the uploaded file its name. It is safe to repeat. */
  endUpload(name: string, upload: string | null, etags: readonly string[]): Promise<void>;
  locate(name: string): Promise<Location>;
}
