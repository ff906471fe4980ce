import { z } from 'zod';
import { accessWaySchema } from '../messages/hosts';
import { poolNameSchema } from '../messages/pools';
import { simulatedFaultSchema } from '../messages/simulation';
import { countSchema, hashSchema, nameSchema } from '../specs/names';
import { inventorySchema } from '../views/operations';
import { base64, defineQuery, nothing } from './define-query';

const host = nameSchema;
const deployment = nameSchema;
const chunkReply = z.object({ data: base64 });
const digestReply = z.object({ sha256: hashSchema, bytes: countSchema });

/** The queries that an agent asks or answers. */
export const HOST_QUERIES = {
  console: defineQuery({
    summary: 'Give the console of a VM, also of one that failed and is gone',
    role: 'operator',
    subject: 'billet.host.{host}.console',
    body: z.object({ host, vm: nameSchema }),
    reply: z.object({ text: z.string() }),
    http: [{ at: 'GET /hosts/{host}/vms/{vm}/console' }],
  }),
  tunnelOpen: defineQuery({
    summary: 'Open a shell or a console, with the task of its `access` command',
    role: 'operator',
    subject: 'billet.host.{host}.tunnel-open',
    body: z.object({
      host,
      deployment,
      task: nameSchema,
      publicKey: z
        .string()
        .regex(/^ssh-ed25519 [A-Za-z0-9+/]{68}$/)
        .nullable()
        .default(null),
    }),
    reply: z.object({ tunnel: nameSchema, login: z.object({ user: z.string(), certificate: z.string() }).nullable() }),
    http: [{ at: 'POST /hosts/{host}/tunnels' }],
  }),
  /** The data is empty after some seconds with nothing to read, and null once the tunnel has ended. */
  tunnelRead: defineQuery({
    summary: 'Read from a shell or a console',
    role: 'operator',
    subject: 'billet.host.{host}.tunnel-read',
    body: z.object({ host, tunnel: nameSchema }),
    reply: z.object({ data: base64.nullable() }),
    http: [{ at: 'POST /hosts/{host}/tunnels/{tunnel}/read' }],
  }),
  tunnelWrite: defineQuery({
    summary: 'Write to a shell or a console, or close it with null',
    role: 'operator',
    subject: 'billet.host.{host}.tunnel-write',
    body: z.object({ host, tunnel: nameSchema, data: base64.nullable() }),
    reply: nothing,
    http: [{ at: 'POST /hosts/{host}/tunnels/{tunnel}/write' }],
  }),
  fetchChunk: defineQuery({
    summary: 'Give a piece of an image or of guest data, or null past its end',
    role: 'host',
    subject: 'billet.agent.{host}.fetch',
    body: z.object({
      host,
      kind: z.enum(['image', 'spec']),
      hash: hashSchema,
      index: countSchema,
      /** Whether a chunk of an image that has only zeros may come as an empty one. */
      sparse: z.boolean().optional(),
      /** Whether the chunk may come from another host. The asker then checks the image, and can ask again without. */
      fromPeers: z.boolean().optional(),
    }),
    reply: z.object({ data: base64.nullable() }),
  }),
  imageChunk: defineQuery({
    summary:
      "Give a piece of an image in the host's cache: empty if it has only zeros, and null if the host has no such image",
    role: 'service',
    subject: 'billet.host.{host}.image-chunk',
    body: z.object({ host, sha256: hashSchema, index: countSchema }),
    reply: z.object({ data: base64.nullable() }),
  }),
  accessGrant: defineQuery({
    summary: 'Say what a recent `access` task allows on this host',
    role: 'host',
    subject: 'billet.agent.{host}.access',
    body: z.object({ host, deployment, task: nameSchema }),
    reply: z.object({ vm: nameSchema, way: accessWaySchema, actor: z.string() }),
  }),
  diskChunk: defineQuery({
    summary: 'Give a piece of a disk that no VM has open',
    role: 'service',
    subject: 'billet.host.{host}.disk-chunk',
    body: z.object({ host, disk: nameSchema, index: countSchema }),
    reply: chunkReply,
  }),
  diskDigest: defineQuery({
    summary: 'Give the checksum of a disk that no VM has open',
    role: 'service',
    subject: 'billet.host.{host}.disk-digest',
    body: z.object({ host, disk: nameSchema }),
    reply: digestReply,
  }),
  /** The scheduler passes this and the next on, because no agent may ask another itself. */
  pullChunk: defineQuery({
    summary: 'Give a piece of a disk that is moving to this host',
    role: 'host',
    subject: 'billet.agent.{host}.pull-chunk',
    body: z.object({ host, from: host, disk: nameSchema, index: countSchema }),
    reply: chunkReply.nullable(),
  }),
  pullDigest: defineQuery({
    summary: 'Give the checksum of a disk that is moving to this host',
    role: 'host',
    subject: 'billet.agent.{host}.pull-digest',
    body: z.object({ host, from: host, disk: nameSchema }),
    reply: z.union([digestReply, z.enum(['summing', 'absent'])]),
  }),
  inventory: defineQuery({
    summary: "List a host's VMs and disks",
    role: 'service',
    subject: 'billet.host.{host}.inventory',
    /** With `pool`, the disks are that pool's. */
    body: z.object({ host, pool: poolNameSchema.optional() }),
    reply: inventorySchema,
  }),
  simulateOnHost: defineQuery({
    summary: 'Do a fault on a simulated host',
    role: 'service',
    subject: 'billet.host.{host}.simulate',
    body: simulatedFaultSchema,
    reply: simulatedFaultSchema,
  }),
};
