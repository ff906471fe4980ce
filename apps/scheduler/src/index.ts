import type { Image } from '@billet/contracts';
import type { EventStore } from '@billet/event-store';
import { type RunningService, type ServiceOptions, startService } from '@billet/service';
import { Module } from '@nestjs/common';
import { AuditController } from './audit.controller';
import { BackupAccessController } from './backup-access.controller';
import { Backups } from './backups';
import { ChunkCollector } from './chunk-collector';
import { CommandsController } from './commands.controller';
import { DisksController } from './disks.controller';
import { FENCE_COMMAND, FenceController } from './fence.controller';
import { FleetOwner, PRESET_IMAGES } from './fleet-owner';
import { CommandRelay } from './gateway/command-relay';
import { Gateway } from './gateway/gateway';
import { ImageChunks } from './image-chunks';
import { ImagesController } from './images.controller';
import { NoticesController } from './notices.controller';
import { OperationsController } from './operations.controller';
import { QueriesController } from './queries.controller';
import { RestoreController } from './restore.controller';
import { SimulationController } from './simulation.controller';
import { SnapshotsController } from './snapshots.controller';
import { StoragePools } from './storage-pools';
import { STORAGE_SETTINGS, type StorageSettings } from './storage-settings';

@Module({
  controllers: [
    CommandsController,
    NoticesController,
    QueriesController,
    ImagesController,
    FenceController,
    DisksController,
    OperationsController,
    SimulationController,
    SnapshotsController,
    BackupAccessController,
    RestoreController,
    AuditController,
  ],
  providers: [FleetOwner, Backups, StoragePools, ImageChunks, ChunkCollector, Gateway, CommandRelay],
})
class SchedulerModule {}

export const startScheduler = (
  options: ServiceOptions,
  store: EventStore,
  presets: readonly Image[] = [],
  fenceCommand: string | null = null,
  storage: StorageSettings = {},
): Promise<RunningService> =>
  startService(options, {
    service: 'scheduler',
    module: SchedulerModule,
    shared: true,
    store,
    providers: [
      { provide: PRESET_IMAGES, useValue: presets },
      { provide: FENCE_COMMAND, useValue: fenceCommand },
      { provide: STORAGE_SETTINGS, useValue: storage },
    ],
  });
