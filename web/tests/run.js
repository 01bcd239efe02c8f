// Runs the scenario that the first argument names.

import * as caps from "./caps";
import * as control from "./control";
import * as energy from "./energy";
import * as history from "./history";
import * as link from "./link";
import * as policies from "./policies";
import * as records from "./records";
import { runScenario } from "./session";
import * as truth from "./truth";
import * as views from "./views";

await runScenario(
  { ...caps, ...control, ...energy, ...history, ...link, ...policies, ...records, ...truth, ...views }[process.argv[2]],
);
process.exit(0);
