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
  app?: App;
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

interface Condition {
  name: string;
  state: "running" | "done" | "failed";
  error?: string;
  waiting?: string;
  starting?: boolean;
  shedding: boolean;
  progress: number;
}

interface Outline extends Condition {
  now: Point;
}

interface App extends Condition {
  ingress: string[];
  read: number;
  written: number;
  shed: number;
  shed_at_splits: number;
  missed: number;
  lost: number;
  rejected: number;
  held: number;
  recoveries: number;
  stages: Stage[];
  sinks: Sink[] | null;
  rejected_file?: string;
  recent_rejected?: Rejection[];
}

interface Cost {
  cpu: number;
  selectivity: number;
  bytes: number;
}

interface Stage extends Cost {
  service: string;
  parent: number;
  in: number;
  out: number;
  late: number;
  hosts: Record<string, number> | null;
  shares?: Record<string, number>;
  home?: string;
}

interface Sink {
  to: string;
  host: string;
  parent: number;
  written: number;
}

interface Service extends Cost {
  name: string;
  records: number;
  hosts?: Record<string, Cost>;
}

interface Point {
  time: number;
  rate: number;
  missed: number;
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
  stack?: string;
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
