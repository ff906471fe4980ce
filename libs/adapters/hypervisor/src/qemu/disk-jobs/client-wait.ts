import { abortable } from '../../abortable';

/** A client that has sent nothing for this long is taken to have gone. */
const IDLE_MS = 30_000;

/** The time in which the client of an export or an import moves its chunks. */
export class ClientWait<Result> {
  private finish: (result: Result) => void = () => undefined;
  private timer: NodeJS.Timeout | undefined;

  /** Resolves with what the client ends with, and rejects if it falls silent first. */
  until(signal: AbortSignal): Promise<Result> {
    const ended = new Promise<Result>((resolve, reject) => {
      this.finish = resolve;
      this.timer = setTimeout(
        () => reject(new Error(`its client sent nothing for ${IDLE_MS / 1000} seconds`)),
        IDLE_MS,
      );
    });
    return abortable(ended, signal).finally(() => {
      clearTimeout(this.timer);
      this.timer = undefined;
    });
  }

  heard(): void {
    this.timer?.refresh();
  }

  end(result: Result): void {
    this.finish(result);
  }
}
