import { type BackupStoreSettings, type Location, messageOf, type Reply } from '@billet/contracts';
import { AwsClient } from 'aws4fetch';
import { XMLParser } from 'fast-xml-parser';
import { z } from 'zod';
import type { ObjectStore } from './object-store';

const ANSWER_MS = 15_000;
/** A server may take minutes to join the parts of a large file. */
const JOIN_MS = 300_000;
/** A request that has begun by then may go on for longer. */
const SIGNED_SECONDS = 300;

const parser = new XMLParser({ parseTagValue: false, isArray: (tag) => tag === 'Contents' || tag === 'Upload' });
const answerSchema = z.object({
  Error: z.object({ Code: z.string(), Message: z.string().default('') }).optional(),
  InitiateMultipartUploadResult: z.object({ UploadId: z.string() }).optional(),
  ListBucketResult: z
    .object({
      Contents: z.array(z.object({ Key: z.string(), Size: z.coerce.number() })).default([]),
      NextContinuationToken: z.string().optional(),
    })
    .optional(),
  ListMultipartUploadsResult: z
    .object({ Upload: z.array(z.object({ Key: z.string(), UploadId: z.string() })).default([]) })
    .optional(),
});
const answerIn = (text: string): z.infer<typeof answerSchema> => answerSchema.parse(parser.parse(text));

type Query = Record<string, string>;

/** A prefix in a bucket. The keys come from the same variables as for Amazon's own tools. */
export class S3Store implements ObjectStore {
  private readonly client: AwsClient;
  private readonly bucketUrl: string;
  private readonly prefix: string;

  constructor({ url, endpoint, region }: BackupStoreSettings, env: NodeJS.ProcessEnv) {
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
    if (!accessKeyId || !secretAccessKey)
      throw new Error("the scheduler's environment has no AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    const [bucket = '', ...folders] = url.slice('s3://'.length).split('/');
    const where = region ?? (env.AWS_REGION || 'us-east-1');
    const server = endpoint ?? (env.AWS_ENDPOINT_URL || `https://s3.${where}.amazonaws.com`);
    const sessionToken = env.AWS_SESSION_TOKEN || undefined;
    this.client = new AwsClient({
      accessKeyId,
      secretAccessKey,
      sessionToken,
      service: 's3',
      region: where,
      retries: 3,
    });
    this.bucketUrl = new URL(`/${bucket}`, server).href;
    this.prefix = folders.map((one) => `${one}/`).join('');
  }

  async list(folder: string): Promise<Map<string, number>> {
    const sizes = new Map<string, number>();
    const query = { 'list-type': '2', prefix: `${this.prefix}${folder && `${folder}/`}` };
    for (let page: Query | null = query; page;) {
      const result: z.infer<typeof answerSchema>['ListBucketResult'] = answerIn(
        await this.call('GET', null, page),
      ).ListBucketResult;
      if (!result) throw new Error(`${this.bucketUrl} is not an S3 bucket`);
      for (const { Key: key, Size: size } of result.Contents) sizes.set(key.slice(this.prefix.length), size);
      page = result.NextContinuationToken ? { ...query, 'continuation-token': result.NextContinuationToken } : null;
    }
    return sizes;
  }

  read(name: string): Promise<string> {
    return this.call('GET', name);
  }

  async write(name: string, text: string): Promise<void> {
    await this.call('PUT', name, {}, text);
  }

  async remove(name: string): Promise<void> {
    const key = this.prefix + name;
    const uploads = answerIn(await this.call('GET', null, { uploads: '', prefix: key })).ListMultipartUploadsResult;
    for (const { Key, UploadId: uploadId } of uploads?.Upload ?? [])
      if (Key === key) await this.call('DELETE', name, { uploadId });
    await this.call('DELETE', name);
  }

  async beginUpload(name: string): Promise<Reply<'beginUpload'>> {
    const result = answerIn(await this.call('POST', name, { uploads: '' })).InitiateMultipartUploadResult;
    if (!result) throw new Error('its server began no upload');
    return { upload: result.UploadId };
  }

  partUrl(name: string, uploadId: string, number: number): Promise<string> {
    return this.sign('PUT', name, { partNumber: String(number), uploadId });
  }

  async endUpload(name: string, uploadId: string | null, etags: readonly string[]): Promise<void> {
    const parts = etags.map(
      (etag, at) => `<Part><PartNumber>${at + 1}</PartNumber><ETag>"${etag.replace(/[^\w+/=-]/g, '')}"</ETag></Part>`,
    );
    const body = `<CompleteMultipartUpload>${parts.join('')}</CompleteMultipartUpload>`;
    try {
      // S3 may answer 200 first, and put an error in the body.
      const { Error: fault } = answerIn(await this.call('POST', name, { uploadId: uploadId ?? '' }, body, JOIN_MS));
      if (fault) throw new Error(`its server says ${fault.Code}: ${fault.Message}`);
    } catch (error) {
      if (
        !(await this.call('HEAD', name).then(
          () => true,
          () => false,
        ))
      )
        throw error;
    }
  }

  async locate(name: string): Promise<Location> {
    return { url: await this.sign('GET', name, {}) };
  }

  private urlOf(name: string | null, query: Query): string {
    const path = name === null ? '' : `/${(this.prefix + name).split('/').map(encodeURIComponent).join('/')}`;
    return `${this.bucketUrl}${path}?${String(new URLSearchParams(query))}`;
  }

  private async sign(method: string, name: string, query: Query): Promise<string> {
    const url = this.urlOf(name, { ...query, 'X-Amz-Expires': String(SIGNED_SECONDS) });
    return (await this.client.sign(url, { method, aws: { signQuery: true } })).url;
  }

  private async call(
    method: string,
    name: string | null,
    query: Query = {},
    body?: string,
    forMs = ANSWER_MS,
  ): Promise<string> {
    const response = await this.client
      .fetch(this.urlOf(name, query), { method, body, signal: AbortSignal.timeout(forMs) })
      .catch((error: unknown) => {
        const cause = error instanceof TypeError ? (error.cause ?? error) : error;
        throw new Error(`${new URL(this.bucketUrl).origin} does not answer: ${messageOf(cause)}`);
      });
    const text = await response.text();
    if (response.ok) return text;
    const fault = answerIn(text).Error;
    throw new Error(`its server says ${fault ? `${fault.Code}: ${fault.Message}` : response.status}`);
  }
}
