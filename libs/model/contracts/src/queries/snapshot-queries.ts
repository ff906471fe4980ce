import { z } from 'zod';
import { locationSchema, snapshotFileSchema } from '../messages/snapshots';
import { LIMITS } from '../specs/limits';
import { countSchema, hashSchema, nameSchema } from '../specs/names';
import { diskJobViewSchema, scheduleViewSchema, snapshotViewSchema } from '../views/snapshots';
import { anyDeployment, base64, defineQuery, whichDeployments } from './define-query';

const host = nameSchema;
const job = nameSchema;
const task = nameSchema;
const index = countSchema.max(LIMITS.diskFileBytes / LIMITS.chunkBytes);

/** Chunks that are all zeros are left out. The checksum comes last, and is of each sent chunk after its index and a newline. */
const importPiece = z.union([z.object({ index, data: base64 }), z.object({ sha256: hashSchema })]);
export type ImportPiece = z.infer<typeof importPiece>;
/** False until the host is ready, so send the piece again. */
const importReply = z.object({ taken: z.boolean() });
/** Null until the host is ready. Asking for the chunk after the last ends the export. */
const exportReply = z.object({ data: base64, bytes: countSchema, sha256: hashSchema }).nullable();

/** The queries about snapshots, exports and imports. */
export const SNAPSHOT_QUERIES = {
  snapshots: defineQuery({
    summary: 'List snapshots, oldest first',
    role: 'viewer',
    subject: 'billet.query.snapshots',
    body: z.object({ deployment: anyDeployment }),
    reply: z.array(snapshotViewSchema),
    http: [{ at: 'GET /snapshots', order: (one) => [one.taken_at, one.id] }],
  }),
  schedules: defineQuery({
    summary: "Say how each instance's schedule of snapshots is doing",
    role: 'viewer',
    subject: 'billet.query.schedules',
    body: z.object(whichDeployments),
    reply: z.array(scheduleViewSchema),
    http: [{ at: 'GET /snapshot-schedules', order: (one) => [one.deployment, one.instance] }],
  }),
  diskJobs: defineQuery({
    summary: 'List the snapshots, exports and imports that are under way',
    role: 'viewer',
    subject: 'billet.query.disk-jobs',
    body: z.object({ deployment: anyDeployment }),
    reply: z.array(diskJobViewSchema),
    http: [{ at: 'GET /disk-jobs', order: ({ id }) => [id] }],
  }),
  exportChunk: defineQuery({
    summary: 'Give a piece of the file of an `export-disk` task',
    role: 'operator',
    subject: 'billet.query.export-chunk',
    body: z.object({ task, index }),
    reply: exportReply,
    http: [{ at: 'POST /exports/{task}/read' }],
  }),
  importChunk: defineQuery({
    summary: 'Take a piece of the file of an `import-disk` task',
    role: 'operator',
    subject: 'billet.upload.disk',
    body: z.object({ task, piece: importPiece }),
    reply: importReply,
    http: [{ at: 'POST /imports/{task}/write' }],
  }),
  /** The scheduler passes the last two on, so that a client needs no right to a host's subjects. */
  exportFromHost: defineQuery({
    summary: 'Give a piece of an export',
    role: 'service',
    subject: 'billet.host.{host}.export-chunk',
    body: z.object({ host, job, index }),
    reply: exportReply,
  }),
  importToHost: defineQuery({
    summary: 'Take a piece of an import',
    role: 'service',
    subject: 'billet.host.{host}.import-chunk',
    body: z.object({ host, job, piece: importPiece }),
    reply: importReply,
  }),
  /** A host has no key to the backup store. These give it leave for one file at a time, while it has a job that needs it. */
  snapshotKey: defineQuery({
    summary:
      "Give the passphrase for a snapshot that this host is taking, and say whether its parent's files are there",
    role: 'host',
    subject: 'billet.agent.{host}.snapshot-key',
    body: z.object({ host, job }),
    reply: z.object({ passphrase: hashSchema, hasParent: z.boolean() }),
  }),
  beginUpload: defineQuery({
    summary: "Say where a snapshot's file goes: to a path, or in the parts of an upload",
    role: 'host',
    subject: 'billet.agent.{host}.begin-upload',
    body: z.object({ host, job }),
    reply: z.union([z.object({ path: z.string() }), z.object({ upload: z.string() })]),
  }),
  uploadPart: defineQuery({
    summary: 'Give the URL to put one part of an upload at',
    role: 'host',
    subject: 'billet.agent.{host}.upload-part',
    body: z.object({ host, job, upload: z.string().max(2000), number: countSchema.min(1).max(LIMITS.uploadParts) }),
    reply: z.object({ url: z.string() }),
  }),
  endUpload: defineQuery({
    summary: "Make a snapshot's file final, and say where to read it back",
    role: 'host',
    subject: 'billet.agent.{host}.end-upload',
    body: z.object({
      host,
      job,
      upload: z.string().max(2000).nullable(),
      etags: z.array(z.string().max(200)).max(LIMITS.uploadParts),
    }),
    reply: locationSchema,
  }),
  snapshotFile: defineQuery({
    summary: 'Give one file of a snapshot that this host restores or exports, counting from its full one',
    role: 'host',
    subject: 'billet.agent.{host}.snapshot-file',
    body: z.object({ host, snapshot: nameSchema, position: countSchema }),
    reply: z.object({ file: snapshotFileSchema, location: locationSchema, passphrase: hashSchema }).nullable(),
  }),
};
