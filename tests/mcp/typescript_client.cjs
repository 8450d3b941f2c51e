// The official TypeScript client, which is given a URL and a token and knows nothing else of Sayso.
// It prints the tools, and then makes one call for each line of its input and prints the result.
const { createInterface } = require("node:readline");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

const print = (value) => console.log(JSON.stringify(value));

async function main() {
  const requestInit = { headers: { Authorization: `Bearer ${process.env.TOKEN}` } };
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2]), { requestInit }));
  print(await client.listTools());
  for await (const line of createInterface({ input: process.stdin })) {
    print(await client.callTool(JSON.parse(line), undefined, { onprogress: print }));
  }
  await client.close();
}

main();
