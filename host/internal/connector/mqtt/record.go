package mqtt

import (
	"bytes"
	"fmt"
	"iter"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
)

// valueField holds a payload that is no object, beside its topic.
const valueField = "value"

// records yields those of a message or, with a reason, what to set aside.
func (o *SourceOptions) records(topic string, payload []byte) iter.Seq2[[]byte, string] {
	return func(yield func(record []byte, reason string) bool) {
		record, reason := remote.ToRecord(payload, o.Format)
		if o.TopicField != "" {
			if word := o.asWord(record, reason); word != nil {
				yield(o.withTopic(topic, word))
				return
			}
		}
		switch {
		case reason != "":
			yield(record, reason)
		case o.splits(record):
			for element := range field.Value(record).Elements() {
				if !yield(o.withTopic(topic, element)) {
					return
				}
			}
		default:
			yield(o.withTopic(topic, record))
		}
	}
}

// asWord returns plain text, such as ON, as a JSON string. It returns nil for JSON, also if that is broken.
func (o *SourceOptions) asWord(record []byte, reason string) []byte {
	isText := o.Format == decode.Lines && reason == "" && !decode.ValidJSON(record)
	if reason != "" && len(record) <= maxWord {
		record = bytes.TrimSpace(record)
		isText = len(record) > 0 && bytes.IndexAny(record, `{["`) != 0
	}
	if !isText || !utf8.Valid(record) {
		return nil
	}
	return field.AppendString(nil, record)
}

// splits follows the rule of files: an array that starts with an object holds records.
func (o *SourceOptions) splits(record []byte) bool {
	if o.Format == decode.Lines || o.Format == decode.Bytes || o.Array == "keep" || record[0] != '[' {
		return false
	}
	first := bytes.TrimSpace(record[1:])[0]
	return o.Array == "split" || first == '{' || first == ']'
}

// withTopic adds the topic to a JSON value, if that is asked for. It takes the place of any member of that name.
func (o *SourceOptions) withTopic(topic string, record []byte) (out []byte, reason string) {
	if o.TopicField == "" {
		return record, ""
	}
	value := field.Parse(record)
	out = append(field.AppendString([]byte("{"), []byte(o.TopicField)), ':')
	out = field.AppendString(out, []byte(topic))
	switch {
	case len(value) == 0:
		return record, "the message is not text, so it cannot be given its topic"
	case value[0] != '{' && o.TopicField == valueField:
		return record, "the message is no object, and topic_field has taken the name " + valueField
	case value[0] != '{':
		out = append(append(out, `,"`+valueField+`":`...), value...)
	default:
		for name, member := range value.Members() {
			if !name.Is(o.TopicField) {
				out = append(append(append(append(out, ','), name...), ':'), member...)
			}
		}
	}
	if len(out) >= abi.MaxRecord {
		return record, fmt.Sprintf("with its topic the record is %d bytes, which is over the limit", len(out)+1)
	}
	return append(out, '}'), ""
}
