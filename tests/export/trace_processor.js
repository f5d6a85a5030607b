// `node trace_processor.js DIRECTORY < REQUESTS > REPLIES`: runs Perfetto's trace processor, whose
// WebAssembly build expects to be a web worker, on a stream of its RPC messages.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], name));

class XMLHttpRequest {
  open(method, name) {
    this.response = read(name);
  }
  send() {}
}

const worker = {
  XMLHttpRequest, console, crypto, performance, setTimeout, TextDecoder, URL, Uint8Array,
  WorkerGlobalScope: class {},
  location: { href: "blob:" },
};
worker.self = worker;
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

setImmediate(() => {
  const port = { postMessage: (reply) => process.stdout.write(reply) };
  worker.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
});
