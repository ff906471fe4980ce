import { type DeploymentEvent, deploymentStream, readDeploymentEvent, type StreamModel } from '@billet/contracts';
import { evolveDeployment } from './evolve';
import { type Deployment, emptyDeployment } from './state';

/** Raise it with any change to the state's shape, or to what `evolve` makes of stored events. */
export const DEPLOYMENT_FORMAT = 2;

export const deploymentModel = (name: string): StreamModel<Deployment, DeploymentEvent> => ({
  name: deploymentStream(name),
  empty: () => emptyDeployment(name),
  evolve: evolveDeployment,
  read: readDeploymentEvent,
  checkpoints: `deployment-${DEPLOYMENT_FORMAT}`,
  sizeOf: ({ instances }) => instances.size,
});
