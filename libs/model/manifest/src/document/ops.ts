import { canonical } from '@billet/contracts';
import { parsePath, type Step } from './ops-path';
import {
  child,
  dataOf,
  isEmpty,
  type ListNode,
  listNode,
  mapNode,
  type Node,
  type Origin,
  reject,
  scalarNode,
  textOf,
} from './tree';

/** Takes what is at the end of the path, if anything, and returns what should be there instead. */
type Change = (found: Node | undefined) => Node | undefined;

interface Op {
  readonly origin: Origin;
  readonly change: Change;
  /** Whether the op makes what an optional step does not find. */
  readonly creates: boolean;
  /** Whether the last step may find nothing. */
  readonly mayMiss: boolean;
  readonly fail: (why: string) => never;
}

const KINDS = { scalar: 'a single value', list: 'a list', map: 'a map' };

function names(list: ListNode, key: string): string {
  const found = list.items.flatMap((item) => textOf(child(item, key)) ?? []);
  return key === 'name' && found.length > 0 ? ` The names there are: ${found.slice(0, 30).join(', ')}.` : '';
}

/** The position that the step points at, which is past the end if it matches nothing. */
function locate(list: ListNode, step: Exclude<Step, { kind: 'key' }>, op: Op, lenient: boolean): number {
  const { length } = list.items;
  if (step.kind === 'end') return length;
  let position = step.kind === 'index' ? step.index + (step.index < 0 ? length : 0) : length;
  if (step.kind === 'match') {
    const matches = list.items.flatMap((item, at) => (textOf(child(item, step.key)) === step.value ? at : []));
    if (matches.length > 1) op.fail(`${step.path} matches ${matches.length} items, and has to match one`);
    if (matches[0] === undefined)
      return lenient ? length : op.fail(`nothing matches ${step.path}.${names(list, step.key)} Add ? to allow that`);
    position = matches[0];
  }
  for (const modifier of step.modifiers) position += modifier === 'next' ? 1 : modifier === 'prev' ? -1 : 0;
  if (position >= 0 && position < length) return position;
  return lenient && !op.creates ? length : op.fail(`${step.path} is outside the list, which has ${length} items`);
}

function applyInList(list: ListNode, step: Exclude<Step, { kind: 'key' }>, rest: readonly Step[], op: Op): Node {
  const last = rest.length === 0;
  const inserts = step.modifiers.find((modifier) => modifier === 'before' || modifier === 'after');
  if ((inserts ?? step.kind === 'end') && !(last && op.creates))
    op.fail(`${step.path} can only end the path of a replace`);
  const position = locate(list, step, op, step.optional || (last && op.mayMiss));
  let found = list.items[position];
  if (inserts)
    return listNode(
      list,
      list.items.toSpliced(position + Number(inserts === 'after'), 0, op.change(undefined) ?? list),
    );
  if (!found && !last && op.creates && step.kind === 'match') {
    found = mapNode(op.origin, new Map([[step.key, { ...op.origin, node: scalarNode(op.origin, step.value) }]]));
  }
  const changed = applyAt(found, rest, op);
  return listNode(list, changed ? list.items.toSpliced(position, 1, changed) : list.items.toSpliced(position, 1));
}

function applyAt(found: Node | undefined, [step, ...rest]: readonly Step[], op: Op): Node | undefined {
  if (!step) return op.change(found);
  const absent = !found || (isEmpty(found) && step.optional);
  if (absent && !op.creates) return op.change(undefined) ?? found;
  const node = absent ? (step.kind === 'key' ? mapNode(op.origin, new Map()) : listNode(op.origin, [])) : found;
  if (step.kind !== 'key') {
    return node.kind === 'list'
      ? applyInList(node, step, rest, op)
      : op.fail(`${step.path} needs a list, and finds ${KINDS[node.kind]}`);
  }
  if (node.kind !== 'map') return op.fail(`${step.path} needs a map, and finds ${KINDS[node.kind]}`);
  const entry = node.entries.get(step.key);
  if (!entry && !step.optional && !(rest.length === 0 && op.mayMiss)) {
    op.fail(
      `there is no ${step.path}. The keys there are: ${[...node.entries.keys()].slice(0, 30).join(', ')}. Add ? to allow that`,
    );
  }
  const changed = applyAt(entry?.node, rest, op);
  const entries = new Map(node.entries);
  if (changed) entries.set(step.key, { ...(entry && rest.length > 0 ? entry : op.origin), node: changed });
  else entries.delete(step.key);
  return mapNode(node, entries);
}

function applyOp(root: Node, source: Node): Node {
  const origin = { file: source.file, line: source.line };
  const [type, path, note] = ['type', 'path', 'error'].map((key) => textOf(child(source, key)));
  const value = child(source, 'value');
  const absentNode = child(source, 'absent');
  const absent = absentNode !== undefined && dataOf(absentNode) === true;
  if (type !== 'replace' && type !== 'remove' && type !== 'test')
    reject(origin, 'an op needs a type: replace, remove or test');
  if (path === undefined) reject(origin, `this ${type} op needs a path`);
  if (type === 'remove' ? value : !value && !(type === 'test' && absent)) {
    reject(origin, type === 'remove' ? 'a remove op takes no value' : `this ${type} op needs a value`);
  }
  const fail = (why: string): never =>
    reject(origin, `${type} ${path}: ${why}${note === undefined ? '' : ` (${note})`}`);
  const test: Change = (found) => {
    if (absent) return found && fail('it is there, and the test expects it to be absent');
    const same = canonical(found ? dataOf(found) : null) === canonical(value && dataOf(value));
    return same ? found : fail('its value is not the one that the test expects');
  };
  const op = {
    origin,
    fail,
    creates: type === 'replace',
    mayMiss: absent,
    change: type === 'test' ? test : (): Node | undefined => value,
  };
  return applyAt(root, parsePath(path, origin), op) ?? fail('the whole document cannot be removed');
}

export function applyOps(root: Node, ops: Node): Node {
  if (isEmpty(ops)) return root;
  if (ops.kind !== 'list') reject(ops, 'an ops file is a list of ops, each starting with "- type:"');
  return ops.items.reduce(applyOp, root);
}
