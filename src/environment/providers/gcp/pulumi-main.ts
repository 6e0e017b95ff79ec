// The entry point of dist/pulumi-job.js.
import { serveJob } from '../../pulumi/serve-job.ts';
import { gcpCloud } from './pulumi-cloud.ts';

serveJob(gcpCloud);
