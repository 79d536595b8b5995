// Runs queries in Perfetto's trace processor, in the WebAssembly build that its UI carries.
// Prints the text cells of the results, one to a line.
// usage: node perfetto_query.js ENGINE_DIR TRACE SQL...
const fs = require('fs'), vm = require('vm'), path = require('path');
const [dir, traceFile, ...queries] = process.argv.slice(2);

const varint = n => n < 128 ? [n] : [n % 128 + 128, ...varint(Math.floor(n / 128))];
const num = (f, n) => Buffer.from([...varint(f * 8), ...varint(n)]);
const sub = (f, b) => Buffer.concat([Buffer.from([...varint(f * 8 + 2), ...varint(b.length)]), b]);
function fields(b) {  // field number -> values; replies use wire types 0, 1 and 2 only
  const out = {};
  let i = 0;
  const next = () => { let v = 0; for (let m = 1; ; m *= 128) { v += (b[i] & 127) * m; if (b[i++] < 128) return v; } };
  while (i < b.length) {
    const tag = next(), type = tag & 7, n = type == 1 ? 8 : next();
    (out[tag >> 3] ??= []).push(type ? b.subarray(i, i += n) : n);
  }
  return out;
}

const worker = {  // just enough of a web worker for the engine to start
  console: {log() {}, warn() {}}, performance, crypto, TextDecoder, Uint8Array,
  setTimeout, clearTimeout, importScripts() {}, location: {href: ''},
  XMLHttpRequest: class {
    open(_, name) { this.response = fs.readFileSync(path.join(dir, path.basename(name))); }
    send() {}
  },
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(path.join(dir, 'engine_bundle.js'), 'utf8'), worker);

setImmediate(() => {
  let seq = 0, replies;
  const port = {postMessage: bytes => replies.push(Buffer.from(bytes))};
  worker.onmessage({data: port});
  const call = (method, args = Buffer.alloc(0)) => {  // the engine answers before returning
    replies = [];
    port.onmessage({data: sub(1, Buffer.concat([num(1, seq++), num(2, method), args]))});
    return fields(Buffer.concat(replies))[1].map(fields);
  };
  const check = error => { if (error?.[0].length) { console.error(`${error[0]}`); process.exit(1); } };
  check(fields(call(1, sub(101, fs.readFileSync(traceFile)))[0][201][0])[2]);
  call(2);
  for (const sql of queries)
    for (const reply of call(3, sub(103, sub(1, Buffer.from(sql))))) {
      const result = fields(reply[203][0]);
      check(result[2]);
      for (const batch of result[3] ?? [])
        process.stdout.write(`${fields(batch)[5]?.[0] ?? ''}`.replaceAll('\0', '\n'));
    }
});
