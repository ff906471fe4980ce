import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isOlder, type Names, namesSchema } from '@billet/contracts';
import { namesIn, parseJson, writeJson } from '../../files';
import type { MembersOf } from './ingress-rules';

/**
 * The addresses of every group, as the conductors last told them. Those that a guest's rules name are kept on disk, so that a
 * restarted agent has them while the control plane is down.
 */
export class GroupMembers {
  private readonly known = new Map<string, Names>();
  private readonly saved = new Map<string, Names>();
  private readonly folder: string;

  constructor(dataFolder: string) {
    this.folder = join(dataFolder, 'groups');
  }

  /** A file that cannot be read admits nobody, until its deployment is heard from. */
  async load(): Promise<void> {
    for (const name of await namesIn(this.folder))
      await readFile(join(this.folder, name), 'utf8')
        .then((text) => this.take(parseJson(text, namesSchema)))
        .catch(() => undefined);
  }

  /** Returns whether they are news. */
  take(names: Names): boolean {
    const known = this.known.get(names.deployment);
    if (known && !isOlder(known.stamp, names.stamp)) return false;
    this.known.set(names.deployment, names);
    return true;
  }

  readonly of: MembersOf = ({ deployment, group }) => {
    const { members = [], others = [] } = this.known.get(deployment)?.groups.find(({ name }) => name === group) ?? {};
    return [...members.map(({ ip }) => ip), ...others];
  };

  async save(deployment: string): Promise<void> {
    const names = this.known.get(deployment);
    if (!names || this.saved.get(deployment) === names) return;
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await writeJson(join(this.folder, `${deployment}.json`), names);
    this.saved.set(deployment, names);
  }
}
