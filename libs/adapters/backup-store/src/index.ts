export { BackupKey } from './backup-key';
export { BackupStore } from './backup-store';
