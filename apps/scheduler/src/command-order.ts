import { type Command, imageName } from '@billet/contracts';

type ImageCommand = Extract<Command, { type: 'register-image' | 'delete-image' }>;

const isOnImage = (command: Command): command is ImageCommand =>
  command.type === 'register-image' || command.type === 'delete-image';

/**
 * Whether a fleet command has to wait for an earlier one. Verifying an image can take minutes, so only the commands that
 * could touch the same name or the same bytes wait for that. All the others keep their order among themselves.
 */
export function dependsOn(later: Command, earlier: Command): boolean {
  if (later.id === earlier.id) return true;
  if (!isOnImage(later) || !isOnImage(earlier)) return isOnImage(later) === isOnImage(earlier);
  // A deletion does not say which bytes it removes, and two images may share theirs.
  if (later.type === 'delete-image' || earlier.type === 'delete-image') return true;
  return later.sha256 === earlier.sha256 || imageName(later) === imageName(earlier);
}
