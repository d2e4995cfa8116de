// The messages of Flower's Fleet API, with only the fields that a node uses.
import { messageOf } from '../base/errors.js';
import { damaged } from './failures.js';
import {
  bool,
  bytes,
  double,
  type MessageType,
  message,
  optional,
  repeated,
  sint64,
  string,
  uint64,
  type ValueOf,
} from './protobuf.js';

const Empty = message({});
const Node = message({ nodeId: [1, uint64] });

const Metadata = message({
  runId: [1, uint64],
  messageId: [2, string],
  sourceNodeId: [3, uint64],
  destinationNodeId: [4, uint64],
  replyTo: [5, string],
  groupId: [6, string],
  timeToLive: [7, double],
  type: [8, string],
  createdAt: [9, double],
  sourceTaskId: [10, optional(uint64)],
  destinationTaskId: [11, optional(uint64)],
});
export type Metadata = ValueOf<typeof Metadata>;

/** Its content travels apart, as objects. */
export const Message = message({
  metadata: [1, Metadata],
  content: [2, optional(Empty)],
  error: [3, optional(message({ code: [1, sint64], reason: [2, string] }))],
});

/** The children are encoded trees. */
export const ObjectTree = message({ objectId: [1, string], children: [2, repeated(bytes)] });

/** One field is set. A MetricRecord's values have the same numbers as a ConfigRecord's. */
const RecordValue = message({
  double: [1, optional(double)],
  signed: [2, optional(sint64)],
  unsigned: [3, optional(uint64)],
  bool: [4, optional(bool)],
  string: [5, optional(string)],
  bytes: [6, optional(bytes)],
  doubles: [21, optional(message({ list: [1, repeated(double)] }))],
  signeds: [22, optional(message({ list: [1, repeated(sint64)] }))],
  unsigneds: [23, optional(message({ list: [1, repeated(uint64)] }))],
  bools: [24, optional(message({ list: [1, repeated(bool)] }))],
  strings: [25, optional(message({ list: [1, repeated(string)] }))],
  byteStrings: [26, optional(message({ list: [1, repeated(bytes)] }))],
});
export type RecordValue = ValueOf<typeof RecordValue>;

export const ValueRecord = message({ items: [1, repeated(message({ key: [1, string], value: [2, RecordValue] }))] });

/** Each call's request and response. */
export const CALLS = {
  'register-node': [message({ publicKey: [1, bytes] }), Node],
  'activate-node': [message({ publicKey: [1, bytes], heartbeatSeconds: [2, double] }), Node],
  'deactivate-node': [Node, Empty],
  'unregister-node': [Node, Empty],
  'send-node-heartbeat': [message({ node: [1, Node], heartbeatSeconds: [2, double] }), Empty],
  'pull-messages': [message({ node: [1, Node] }), message({ messages: [2, repeated(Message)] })],
  'push-messages': [
    message({ node: [1, Node], message: [2, Message], tree: [3, bytes] }),
    message({ objectsToPush: [3, repeated(string)], sessionId: [4, string] }),
  ],
  'pull-object': [
    message({ node: [1, Node], runId: [2, uint64], objectId: [3, string] }),
    message({ isFound: [1, bool], isAvailable: [2, bool], content: [3, bytes] }),
  ],
  'push-object': [
    message({
      node: [1, Node],
      runId: [2, uint64],
      objectId: [3, string],
      content: [4, bytes],
      sessionId: [5, string],
    }),
    message({ isStored: [1, bool] }),
  ],
  'confirm-message-received': [message({ node: [1, Node], runId: [2, uint64], objectId: [3, string] }), Empty],
} as const;

export type Call = keyof typeof CALLS;
export type RequestOf<Name extends Call> = ValueOf<(typeof CALLS)[Name][0]>;
export type ResponseOf<Name extends Call> = ValueOf<(typeof CALLS)[Name][1]>;

/** The `code` in the JSON of an error. */
export const FlowerCode = {
  keyInUse: 23,
  registrationDisabled: 2001,
  activationFailed: 2004,
  runNotRunning: 2007,
} as const;

/** `what` names the bytes in an error. */
export function decodeFromServer<Value>(type: MessageType<Value>, encoded: Uint8Array, what: string): Value {
  try {
    return type.decode(encoded);
  } catch (error) {
    throw damaged(`${what} is not valid protobuf (${messageOf(error)})`);
  }
}
