import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Body } from '@billet/contracts';
import { awaitsFence } from '@billet/fleet';
import { LOG, type Logger, OnNotice } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';

/**
 * A shell command that powers a host off. It is a setting of the service, and not of the cloud config, because it holds
 * passwords.
 */
export const FENCE_COMMAND = Symbol('fence command');

const LONGEST_MS = 120_000;
const RETRY_MS = 10_000;

@Controller()
export class FenceController {
  private readonly notBefore = new Map<string, number>();

  constructor(
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
    @Inject(LOG) private readonly log: Logger,
    @Inject(FENCE_COMMAND) private readonly command: string | null,
  ) {}

  /** A bulletin only prompts a check. The scheduler's own state decides which hosts are fenced. */
  @OnNotice('bulletin')
  async bulletin({ writtenOff }: Body<'bulletin'>): Promise<void> {
    const { command } = this;
    if (command === null || !this.fleet.currentState || !writtenOff.some(({ fate }) => fate === 'lost')) return;
    const hosts = await this.fleet.read((fleet) =>
      [...fleet.writtenOff].filter((host) => awaitsFence(fleet, host)).map(({ name, since }) => ({ name, since })),
    );
    const due = hosts.filter(({ name }) => Date.now() >= (this.notBefore.get(name) ?? 0));
    await Promise.all(due.map(({ name, since }) => this.fence(command, name, since)));
  }

  private async fence(command: string, host: string, since: number): Promise<void> {
    this.notBefore.set(host, Infinity);
    const options = { env: { ...process.env, BILLET_HOST: host }, timeout: LONGEST_MS, killSignal: 'SIGKILL' } as const;
    const error = await promisify(execFile)('sh', ['-c', command, 'fence', host], options).then(
      () => null,
      (failure: unknown) => {
        // Node's own message quotes the command. What the command said goes to this service's log, and into no event.
        const { code, killed, stderr = '' } = failure as { code?: number | string; killed?: boolean; stderr?: string };
        this.log.warn({ host, stderr: stderr.slice(-2000) }, 'the fence command failed');
        return killed ? 'the fence command did not end in time' : `the fence command exited with ${String(code)}`;
      },
    );
    this.fleet.give({ kind: 'fence', body: { host, since, error } });
    this.notBefore.set(host, Date.now() + RETRY_MS);
  }
}
