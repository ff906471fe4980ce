import { cloudConfigFileSchema } from './cloud-config/cloud-config-schema';
import { manifestFileSchema } from './deployment/manifest-schema';
import { jsonSchemaOf } from './schema/outlines';

/** JSON Schemas for editors. They check the shape of a file, and `plan` checks its meaning. */
export const JSON_SCHEMAS = {
  manifest: (): object => jsonSchemaOf('A Billet manifest', manifestFileSchema),
  'cloud-config': (): object => jsonSchemaOf('A Billet cloud config', cloudConfigFileSchema),
};
