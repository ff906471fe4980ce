import { Forbidden } from '@billet/bus';
import { type Command, deploymentStream, nameIsTaken, NotFound, Refused, type Team, teamIn } from '@billet/contracts';
import type { EventStore } from '@billet/event-store';
import { type Fleet, isFreeName } from '@billet/fleet';
import type { FleetOwner } from '../fleet-owner';

/** A thing that is not the team's is missing, in the words that are used for one that does not exist. */
const missing = (kind: string, name: string, list: string): NotFound =>
  new NotFound(`There is no ${kind} ${name}. "billet ${list}" lists them.`);

/** What one team has, and the checks that keep it to that. */
export class TeamScope {
  private constructor(
    readonly team: Team,
    /** Deleted deployments too. */
    readonly deployments: ReadonlySet<string>,
    private readonly fleet: FleetOwner,
    private readonly store: EventStore,
  ) {}

  static of(name: string, fleet: FleetOwner, store: EventStore): Promise<TeamScope> {
    return fleet.read(({ config, teams }) => {
      const team = teamIn(config, name);
      if (!team) throw new Forbidden(`The cloud config has no team ${name}, so these credentials reach nothing.`);
      const deployments = new Set<string>();
      for (const [deployment, owner] of teams) if (owner === name) deployments.add(deployment);
      return new TeamScope(team, deployments, fleet, store);
    });
  }

  has(deployment: string | null | undefined): boolean {
    return this.deployments.has(deployment ?? '');
  }

  requireDeployment(name: string): void {
    if (!this.has(name)) throw missing('deployment', name, 'deployments');
  }

  /** Throws unless the deployment is the team's, or could be made by it. */
  async requireName(name: string): Promise<void> {
    if (this.has(name)) return;
    const [head, isFree] = await Promise.all([
      this.store.head(deploymentStream(name)),
      this.look((fleet) => isFreeName(fleet, this.team.name, name)),
    ]);
    // A repeat of a first deploy may come just as that is stored.
    if ((head > 0 || !isFree) && (await this.look(({ teams }) => teams.get(name))) !== this.team.name)
      throw new Refused(nameIsTaken(name));
  }

  requireOwnTeam(team: string | undefined): void {
    if ((team ?? this.team.name) !== this.team.name)
      throw new Forbidden("These credentials do not allow that: only the fleet's operators name another team.");
  }

  /** Throws unless all that the command names is the team's. */
  async requireCommand(command: Command): Promise<void> {
    if (command.type === 'deploy') {
      this.requireOwnTeam(command.team);
      return this.requireName(command.deployment);
    }
    if ('deployment' in command) this.requireDeployment(command.deployment);
    if (!('disk' in command || 'snapshot' in command || 'source' in command || 'job' in command)) return;
    await this.look((fleet) => {
      const ownerOf = (id: string): string | undefined => (fleet.disks.get(id) ?? fleet.snapshots.get(id))?.deployment;
      // What a command has deleted is gone by the time of its repeat, which still has to be answered.
      if (fleet.tasks.get(command.id)?.proof?.team === this.team.name && !('deployment' in command)) return;
      if ('disk' in command && !this.has(ownerOf(command.disk))) throw missing('disk', command.disk, 'disks');
      if ('snapshot' in command && !this.has(ownerOf(command.snapshot)))
        throw missing('snapshot', command.snapshot, 'snapshots');
      if ('source' in command && !this.has(ownerOf(command.source)))
        throw missing('snapshot or disk', command.source, 'snapshots');
      if ('job' in command && !this.hasJob(fleet, command.job)) throw missing('disk job', command.job, 'disk-jobs');
    });
  }

  /** Whether the team began the job, or one of its deployments did. */
  hasJob({ diskJobs, tasks }: Fleet, id: string): boolean {
    const open = diskJobs.get(id);
    return open !== undefined && (this.has(open.askedBy) || tasks.get(open.task ?? '')?.proof?.team === this.team.name);
  }

  look<T>(at: (fleet: Fleet) => T): Promise<T> {
    return this.fleet.read(at);
  }
}
