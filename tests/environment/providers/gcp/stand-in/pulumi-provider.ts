import { createRequire } from 'node:module';
import { isDeepStrictEqual, promisify } from 'node:util';
import { forcesReplacement, SCHEMA_VERSIONS } from './rules.ts';

// The very copies that Pulumi's generated code uses.
const require = createRequire(createRequire(import.meta.url).resolve('@pulumi/pulumi'));
const grpc = require('@grpc/grpc-js');
const { Empty } = require('google-protobuf/google/protobuf/empty_pb.js');
const { Struct } = require('google-protobuf/google/protobuf/struct_pb.js');
const { PluginInfo } = require('./proto/plugin_pb.js');
const { ResourceProviderService } = require('./proto/provider_grpc_pb.js');
const proto = require('./proto/provider_pb.js');

const kindOf = (request) => request.getUrn().split('::')[2].replace(/.*:/, '');

/** Speaks for the GCP plugin to the real engine, which attaches to it through PULUMI_DEBUG_PROVIDERS. */
export async function startPulumiProvider(cloud) {
  const holds = new Map();
  const pause = (verb, request) => {
    const hold = holds.get(`${verb} ${kindOf(request)}`);
    holds.delete(`${verb} ${kindOf(request)}`);
    return hold?.();
  };
  const properties = (resource) => Struct.fromJavaScript(cloud.outputs(resource));

  const methods = {
    attach: () => new Empty(),
    cancel: () => new Empty(),
    getPluginInfo: () => new PluginInfo().setVersion(require('@pulumi/gcp/package.json').version),
    configure: () => new proto.ConfigureResponse(),
    check: (request) => new proto.CheckResponse().setInputs(request.getNews()),

    diff(request) {
      const [before, after] = [request.getOlds().toJavaScript(), request.getNews().toJavaScript()];
      const fields = Object.keys({ ...request.getOldInputs()?.toJavaScript(), ...after });
      const changed = fields.filter((field) => !isDeepStrictEqual(before[field], after[field]));
      const { DIFF_SOME, DIFF_NONE } = proto.DiffResponse.DiffChanges;
      return new proto.DiffResponse()
        .setChanges(changed.length > 0 ? DIFF_SOME : DIFF_NONE)
        .setDiffsList(changed)
        .setReplacesList(changed.filter((key) => forcesReplacement(kindOf(request), key, before[key], after[key])));
    },

    async create(request) {
      const resource = await cloud.create(kindOf(request), request.getProperties().toJavaScript());
      await pause('create', request);
      return new proto.CreateResponse().setId(resource.id).setProperties(properties(resource));
    },

    read(request) {
      if (SCHEMA_VERSIONS[kindOf(request)] && !request.getProperties().toJavaScript().__meta) {
        throw new Error('migration error: found a key in unexpected format');
      }
      const resource = cloud.resources.get(request.getId());
      if (!resource) return new proto.ReadResponse();
      const response = new proto.ReadResponse().setId(resource.id).setProperties(properties(resource));
      return response.setInputs(Struct.fromJavaScript(resource.given));
    },

    async update(request) {
      const resource = await cloud.update(request.getId(), request.getNews().toJavaScript());
      return new proto.UpdateResponse().setProperties(properties(resource));
    },

    async delete(request) {
      await cloud.delete(request.getId());
      await pause('delete', request);
      return new Empty();
    },
  };

  const handler = (method) => async (call, reply) => {
    try {
      reply(null, await method(call.request));
    } catch (error) {
      const details = `1 error occurred:\n\t* googleapi: Error ${error.status ?? 500}: ${error.message}\n\n`;
      reply({ code: grpc.status.UNKNOWN, details });
    }
  };
  const server = new grpc.Server();
  const handlers = Object.entries(methods).map(([name, method]) => [name, handler(method)]);
  server.addService(ResourceProviderService, Object.fromEntries(handlers));
  const port = await promisify(server.bindAsync.bind(server))('127.0.0.1:0', grpc.ServerCredentials.createInsecure());

  return {
    port,
    close: () => server.forceShutdown(),
    /** Lets the next such call take effect, and keeps its answer back until `release`. */
    hold(verb, kind) {
      let release;
      const released = new Promise((resolve) => {
        release = resolve;
      });
      const reached = new Promise((resolve) => {
        holds.set(`${verb} ${kind}`, () => {
          resolve(undefined);
          return released;
        });
      });
      return { reached, release };
    },
  };
}
