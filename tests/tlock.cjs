// Opens one envelope and locks one message with tlock-js, against a chain that is handed in, not fetched.
const tlock = require(process.argv[2]);
const { info, beacon, open, lock } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const client = {
  options: { disableBeaconVerification: false, noCache: true },
  chain: () => ({ baseUrl: "", info: async () => info }),
  get: async () => beacon,
  latest: async () => beacon,
};

(async () => {
  const opened = await tlock.timelockDecrypt(Buffer.from(open, "hex").toString("binary"), client);
  const locked = await tlock.timelockEncrypt(beacon.round, Buffer.from(lock, "hex"), client);
  console.log(JSON.stringify({ opened: Buffer.from(opened).toString("hex"), locked }));
})();
