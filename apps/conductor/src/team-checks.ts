import { type Bus, retryUnanswered } from '@billet/bus';
import {
  type Accepted,
  BadInput,
  type CloudConfig,
  type DeploymentSpec,
  nameIsTaken,
  Refused,
  type Team,
  teamIn,
} from '@billet/contracts';
import { backendsOf } from '@billet/deployment';
import { type Manifest, type TeamFault, teamFaultsOf } from '@billet/manifest';
import { BUS } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { Deployments } from './deployments';

/** How long to wait for the scheduler: long enough for it to restart. */
const PATIENCE_MS = 10_000;

/** What a deployment is to be: made from a manifest that was just read, or from a spec that it has had. */
type Wanted = Pick<Manifest, 'spec'> & Partial<Pick<Manifest, 'origins'>>;

function refusalFor(faults: readonly TeamFault[], origins: Wanted['origins']): Error {
  const problems = faults
    .slice(0, 50)
    .map(({ group, key, message }) => ({
      ...(origins?.get(`${group}/${key}`) ?? { file: 'the manifest', line: null }),
      message: `instance_groups/${group}/${key} ${message}`,
    }));
  return origins ? new BadInput(problems) : new Refused(problems.map(({ message }) => `${message}.`).join('\n'));
}

function declared(config: CloudConfig | null, name: string): Team {
  const team = teamIn(config, name);
  if (!team) throw new Refused(`The cloud config has no team ${name}. "billet teams" lists those that it has.`);
  return team;
}

/** Keeps each deployment within what its team is given, and has the scheduler store whose it is. */
@Injectable()
export class TeamChecks {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Deployments) private readonly deployments: Deployments,
  ) {}

  /**
   * Checks a spec against the team that its deployment is to have: `team`, or else the sender's, or else its own. Returns
   * that team if the scheduler has to be told of it.
   */
  async check(
    wanted: Wanted,
    config: CloudConfig | null,
    { proof }: Accepted,
    team?: string | null,
  ): Promise<{ handsTo?: string | null }> {
    const sendersTeam = proof?.team ?? undefined;
    if (!config?.teams && team === undefined && sendersTeam === undefined) return {};
    const { name } = wanted.spec;
    const now = await (
      await this.deployments.lookUp(name)
    )?.read((state) => (state.version > 0 ? { team: state.team, spec: state.spec } : undefined));
    // The gateway has checked this too, but another command may have come first.
    if (sendersTeam !== undefined && now && now.team !== sendersTeam) throw new Refused(nameIsTaken(name));
    const next = sendersTeam ?? (team === undefined ? (now?.team ?? null) : team);
    const held = now?.team === next ? backendsOf(now.spec) : [];
    const faults = [
      ...(next === null ? [] : teamFaultsOf(wanted.spec, declared(config, next), wanted.origins && config?.vmTypes)),
      ...(backendsOf(wanted.spec).every((one) => held.includes(one))
        ? []
        : await this.sharedBackends(wanted.spec, next)),
    ];
    if (faults.length > 0) throw refusalFor(faults, wanted.origins);
    // A new deployment is always told of, since a deploy that was cut short may have left its name with a team.
    return now?.team === next ? {} : { handsTo: next };
  }

  async assign(deployment: string, team: string | null, { id: task, actor }: Accepted): Promise<void> {
    await retryUnanswered(() => this.bus.ask('assignTeam', { deployment, team, task, actor }), PATIENCE_MS);
  }

  /** A deployment that joined another team's backend would get a share of its requests. */
  private async sharedBackends({ name, groups }: DeploymentSpec, team: string | null): Promise<TeamFault[]> {
    const others = (await this.bus.ask('deployments', {})).filter(
      (one) => one.name !== name && (one.team ?? null) !== team,
    );
    const taken = new Set(others.flatMap(({ backends = [] }) => backends));
    return groups.flatMap(({ name: group, launch: { balancing } }) =>
      balancing && taken.has(balancing.backend)
        ? {
            group,
            key: 'load_balancer',
            message: `names the backend ${balancing.backend}, which is in use ${team === null ? 'by a team' : `outside team ${team}`}`,
          }
        : [],
    );
  }
}
