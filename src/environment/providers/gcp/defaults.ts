export const VM_USER = 'claude';
export const STOCK_IMAGE = 'debian-cloud/debian-13';

export const DEFAULTS = {
  machineType: 'e2-standard-4',
  diskSizeGb: 50,
  diskType: 'pd-balanced',
  idleMinutes: 30,
  maxRunHours: 24,
  sshPort: 22,
};
