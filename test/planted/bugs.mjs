// Bugs that tests put into the product, to see that the checker finds them. Each is a change to the source text of one file.

/** Changes text that occurs in one file of the folder. */
const edit = (folder, right, wrong) => ({ folder, right, wrong });

/** Puts other code in the place of a top-level function or constant, which that code may use as `real`. */
const swap = (folder, name, code) =>
  edit(folder, new RegExp(`^(export )?(const|function) ${name}\\b`, 'm'), `$1const ${name} = ${code};\n$2 real`);

export const BUGS = {
  // Each breaks one of the promises.
  'no-ram-check': edit('libs', /(export const ram: Filter = {[^]*)^};/m, '$1 admits: () => true };'),
  'no-anti-affinity': edit('libs', /(export const antiAffinity: Filter = {[^]*)^};/m, '$1 admits: () => true };'),
  'no-floor-check': swap('libs', 'floorFor', '() => ({ floor: 0 })'),
  'no-version-check-on-orders': edit('libs', 'if (isOlder(stamp, owner.stamp)) return;', ''),
  'addresses-shared': edit('libs', '!this.fleet.holders.has(ip) && ', ''),
  'commands-not-idempotent': edit('libs', 'if (state.tasks.has(id)) return;', ''),
  'no-version-check-on-asks': edit('libs', 'if (asOf < (fleet.asOf.get(deployment) ?? 0)) return null;', ''),
  'claims-not-idempotent': edit('libs', '.filter(({ vm }) => !fleet.claims.has(vm))', ''),
  'claims-never-released': swap('libs', 'releasesOf', '() => []'),
  'no-healing': swap('libs', 'heals', '() => false'),
  'verdict-not-recorded': swap(
    'libs',
    'takeVerdicts',
    `(context, body) => {
      const notice = real(context, body);
      for (const vm of context.state.vms.values()) if (vm.health.status === 'healthy') vm.health = { ...vm.health, reason: 'well' };
      return notice;
    }`,
  ),
  'no-version-check-on-append': edit('test/support', 'after.version - events.length !== this.events.length', 'false'),
  'heals-onto-empty-disk': swap(
    'libs',
    'diskFor',
    `(state, instance) => {
      const disk = real(state, instance);
      const heals = instance.inFlight?.why === 'heal' || instance.vm?.health.status === 'failed';
      return disk && heals ? { ...disk, id: null, fresh: true, copyOf: null } : disk;
    }`,
  ),
  'stale-plan-accepted': swap('libs', 'staleRefusal', '() => null'),

  // Each breaks a rule of live migration.
  'source-resumes-after-hand-over': swap(
    'libs',
    'nextActionOf',
    `(one) => (one.observed?.phase === 'handed-over' && one.order?.step === 'hold' ? 'resume' : real(one))`,
  ),
  'wrong-copy-removed': swap(
    'libs',
    'nextActionOf',
    `(one) => (one.observed?.phase === 'ran' && !one.order ? 'discard' : real(one))`,
  ),

  'fails-over-without-bar': swap('libs', 'barsNeededFor', '() => []'),
  'bar-lifted-early': edit(
    'libs',
    "phase === 'barring' && error !== null && hostOf",
    "(phase === 'barred' || error !== null) && hostOf",
  ),

  // Billet 0.2.0 had these.
  'force-leaks': swap('libs', 'isForced', '(state) => [...state.openTasks].some(({ force }) => force)'),
  'unreleased-spec-escapes': swap(
    'libs',
    'sourceFor',
    `(state, instance) => (instance.proven ? real(state, instance) : 'current')`,
  ),
  'rename-loses-count': swap(
    'libs',
    'countFor',
    '(state, spec) => (state.groups.has(spec.name) ? real(state, spec) : spec.instances)',
  ),
  'old-set-shrinks': swap('libs', 'hasToWait', '() => false'),
  'dropped-group-goes-first': swap('libs', 'keepDroppedGroup', '() => {}'),
  'no-step-deadline': swap('libs', 'keepStepDeadline', '() => false'),
  'fails-without-verdict': edit(
    'libs',
    "context.recordOnVm(vm, { type: 'VmVerdictAwaited', vm: vm.id })",
    'judge(context, vm, outOfTime(vm, null))',
  ),
  'lowered-limit-stops-repairs': swap('libs', 'keptBy', '() => ({})'),
  'rezoned-host-unnoticed': swap('libs', 'newlyRezoned', '() => []'),
};
