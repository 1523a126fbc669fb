// What the page reads. The Go types of the same names, in this package and host/status, explain the fields.

interface View {
  version: number;
  time: number;
  trusted: boolean;
  failure?: string;
  hosts: Host[];
  apps: Outline[];
  plan?: { headroom: number; bottleneck?: string };
  replans?: Replan[];
  app?: App | Uncounted;
  missing?: string;
  points?: Point[];
}

interface Host {
  name: string;
  addr: string;
  alive: boolean;
  leader: boolean;
  voter: boolean;
  draining: boolean;
  cpu: number;
  available: number;
  load: number;
}

type Health = "ok" | "paused" | "shedding" | "behind" | "rejecting" | "stalled" | "unknown" | "failed";

interface Condition {
  name: string;
  state: "running" | "done" | "failed";
  health: Health;
  cause?: string;
  owner?: string;
  waiting?: string;
  starting?: boolean;
  progress?: number;
}

interface Outline extends Condition {
  progress: number;
  rate: number;
  latency: number;
  lag: number;
  shed: number;
  target: number;
}

interface Uncounted extends Condition {
  error?: string;
  ingress: string[];
  stages: Stage[];
}

interface App extends Uncounted {
  heard?: string;
  copies?: number;
  standbys?: string[];
  stays?: string;
  read: number;
  written: number;
  shed: number;
  shed_at_splits: number;
  missed: number;
  lost: number;
  rejected: number;
  held: number;
  backlog: number;
  recoveries: number;
  target?: number;
  latency: { mean: number; count: number };
  input: Activity & { from: string[] | null };
  sinks: Sink[] | null;
  rejected_file?: string;
  recent_rejected?: Rejection[];
}

interface Activity {
  rate: number;
  load: number;
  bottleneck?: boolean;
}

interface Cost {
  cpu: number;
  selectivity: number;
}

interface Stage extends Cost, Activity {
  service: string;
  parent: number;
  in: number;
  out: number;
  rejected: number;
  late: number;
  hosts: Record<string, number> | null;
  shares?: Record<string, number>;
  home?: string;
  keyed?: Keyed;
  window?: EventWindow;
}

interface Keyed {
  keys: number;
  bytes: number;
  slots: Record<string, number> | null;
  moving: number;
  moves: number;
  recent_moves?: { time: string; from: string; to: string; slots: number; bytes: number }[];
  hot_share?: number;
  hot_key?: string;
}

interface EventWindow {
  due: string;
  reached?: string;
  input?: string;
  silent: number;
}

interface Sink extends Activity {
  to: string;
  host: string;
  parent: number;
  written: number;
}

interface Sampled {
  text: string;
  size?: number;
  binary?: boolean;
}

interface Service extends Cost {
  name: string;
  apps: string[];
  records: number;
  hosts?: Record<string, Cost>;
}

interface Point {
  time: number;
  rate: number;
  lag: number;
  shed: number;
  latency: number;
  target: number;
}

interface Replan {
  time: string;
  cause: string;
  method: string;
  reaction: number;
  headroom: number;
}

interface Rejection {
  stage: string;
  source?: string;
  unit?: string;
  position: number;
  reason: string;
  record: string;
  record_base64?: string;
  size?: number;
}

interface LogLine {
  time: string;
  level: string;
  text: string;
}

type Pair = [number, number];

interface Region {
  names: string[];
  x: string;
  y: string;
  corners?: Pair[];
  limits?: Record<string, number>;
  rates?: Record<string, number>;
  note?: string;
  trail?: Pair[];
}

// The page's own types.

type Level = "good" | "quiet" | "warn" | "bad";

interface Finding {
  level: Level;
  what: string;
  why: string;
  doing: string;
  app?: string;
}

type Child = Node | string | false | undefined;
