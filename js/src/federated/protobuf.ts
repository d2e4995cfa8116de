// Protobuf messages from tables of their fields, which spares the package a code generator and its runtime.
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

interface FieldType<Value> {
  wireType: WireType;
  /** The value of a field that is absent. */
  initial(): Value;
  /** `earlier` is the field's value so far, which a repeated field adds to. */
  read(reader: BinaryReader, wireType: WireType, earlier: Value): Value;
  write(writer: BinaryWriter, fieldNumber: number, value: Value): void;
}

export interface MessageType<Value> extends FieldType<Value> {
  encode(value: Partial<Value>): Uint8Array<ArrayBuffer>;
  decode(bytes: Uint8Array): Value;
}

export type ValueOf<Type> = Type extends FieldType<infer Value> ? Value : never;

function single<Value>(
  wireType: WireType,
  initial: () => Value,
  read: (reader: BinaryReader) => Value,
  write: (writer: BinaryWriter, value: Value) => void,
): FieldType<Value> {
  return {
    wireType,
    initial,
    read(reader, found) {
      if (found !== wireType) throw new Error('a field has the wrong type');
      return read(reader);
    },
    write: (writer, fieldNumber, value) => write(writer.tag(fieldNumber, wireType), value),
  };
}

/** `name` is that of the reader's and the writer's method. */
function scalar<Value>(
  name: 'double' | 'bool' | 'uint64' | 'sint64' | 'string' | 'bytes',
  wireType: WireType,
  initial: Value,
): FieldType<Value> {
  return single(
    wireType,
    () => initial,
    (reader) => reader[name]() as Value,
    (writer, value) => writer[name](value as never),
  );
}

export const double = scalar('double', WireType.Bit64, 0);
export const bool = scalar('bool', WireType.Varint, false);
export const uint64 = scalar('uint64', WireType.Varint, 0n);
export const sint64 = scalar('sint64', WireType.Varint, 0n);
export const string = scalar('string', WireType.LengthDelimited, '');
export const bytes = scalar<Uint8Array>('bytes', WireType.LengthDelimited, new Uint8Array());

export function optional<Value>(type: FieldType<Value>): FieldType<Value | undefined> {
  return { ...type, initial: () => undefined };
}

export function repeated<Value>(type: FieldType<Value>): FieldType<Value[]> {
  return {
    wireType: type.wireType,
    initial: () => [],
    read(reader, wireType, list) {
      const readOne = (from: BinaryReader, found: WireType) => list.push(type.read(from, found, type.initial()));
      if (wireType === type.wireType || wireType !== WireType.LengthDelimited) readOne(reader, wireType);
      else
        for (const packed = new BinaryReader(reader.bytes()); packed.pos < packed.len; ) readOne(packed, type.wireType);
      return list;
    },
    write(writer, fieldNumber, list) {
      for (const value of list) type.write(writer, fieldNumber, value);
    },
  };
}

type Fields<Value> = { [Name in keyof Value]: readonly [fieldNumber: number, type: FieldType<Value[Name]>] };

export function message<Value extends object>(fields: Fields<Value>): MessageType<Value> {
  const rows = Object.entries(fields as Fields<Record<string, unknown>>);
  const initial = () => Object.fromEntries(rows.map(([name, [, type]]) => [name, type.initial()]));

  function encode(value: Partial<Value>): Uint8Array<ArrayBuffer> {
    const writer = new BinaryWriter();
    for (const [name, [fieldNumber, type]] of rows) {
      const member = value[name as keyof Value];
      if (member !== undefined) type.write(writer, fieldNumber, member);
    }
    return writer.finish();
  }

  function decode(encoded: Uint8Array): Value {
    const value = initial();
    for (const reader = new BinaryReader(encoded); reader.pos < reader.len; ) {
      const [found, wireType] = reader.tag();
      const row = rows.find(([, [fieldNumber]]) => fieldNumber === found);
      if (row === undefined) reader.skip(wireType, found);
      else value[row[0]] = row[1][1].read(reader, wireType, value[row[0]]);
    }
    return value as Value;
  }

  const field = single(
    WireType.LengthDelimited,
    initial as () => Value,
    (reader) => decode(reader.bytes()),
    (writer, value) => writer.bytes(encode(value)),
  );
  return { ...field, encode, decode };
}
