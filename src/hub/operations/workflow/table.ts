import { workflowCancel } from './workflow-cancel.ts';
import { workflowFile } from './workflow-file.ts';
import { workflowList } from './workflow-list.ts';
import { workflowResume } from './workflow-resume.ts';
import { workflowRun } from './workflow-run.ts';
import { workflowSchema } from './workflow-schema.ts';
import { workflowStatus } from './workflow-status.ts';
import { workflowValidate } from './workflow-validate.ts';

export const workflowOperations = {
  workflow_validate: workflowValidate,
  workflow_run: workflowRun,
  workflow_list: workflowList,
  workflow_status: workflowStatus,
  workflow_resume: workflowResume,
  workflow_cancel: workflowCancel,
  workflow_file: workflowFile,
  workflow_schema: workflowSchema,
};
