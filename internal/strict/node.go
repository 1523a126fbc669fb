package strict

import (
	"bytes"
	"encoding/json"
	"iter"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/spelling"
)

func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(n):
		return "empty"
	case n.ShortTag() == "!!str":
		return "the text " + strconv.Quote(spelling.Excerpt(n.Value))
	}
	return spelling.Excerpt(n.Value)
}

var (
	decimal    = regexp.MustCompile(`^(?:\+|(-))?(0|[1-9]\d*)?(?:\.(\d+)?)?([eE][-+]?\d+)?$`)
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	otherBase  = regexp.MustCompile(`^[-+]?0[xob][[:xdigit:]]{1,64}$`)
	notFinite  = regexp.MustCompile(`(?i)^[-+]?\.(inf|nan)$`)
)

// number returns a scalar as a JSON number with the same digits. Digits after a
// leading zero are not a number: 010 would be 8 to some readers and 10 to others.
func number(n *yaml.Node) (string, bool) {
	if n.Kind != yaml.ScalarNode {
		return "", false
	}
	if n.Style == 0 && jsonNumber.MatchString(n.Value) {
		return n.Value, true
	}
	if tag := n.ShortTag(); tag != "!!int" && tag != "!!float" {
		return "", false
	}
	text := strings.ReplaceAll(n.Value, "_", "")
	if otherBase.MatchString(text) {
		whole, ok := new(big.Int).SetString(text, 0)
		return whole.String(), ok
	}
	parts := decimal.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return "", false
	}
	sign, whole, fraction, exponent := parts[1], parts[2], parts[3], parts[4]
	if whole == "" {
		whole = "0"
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	return sign + whole + fraction + exponent, true
}

func boolean(n *yaml.Node) (value, ok bool) {
	return strings.EqualFold(n.Value, "true"), n.Kind == yaml.ScalarNode && n.ShortTag() == "!!bool"
}

// writeJSON appends n to out as compact JSON.
func writeJSON(out *bytes.Buffer, n *yaml.Node) *Error {
	if n.Kind == yaml.ScalarNode {
		return writeScalar(out, n)
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets = "{}"
		separators = ",:"
	}
	out.WriteByte(brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out.WriteByte(separators[i%2])
		}
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			writeString(out, child.Value)
		} else if err := writeJSON(out, child); err != nil {
			return err
		}
	}
	out.WriteByte(brackets[1])
	return nil
}

func writeScalar(out *bytes.Buffer, n *yaml.Node) *Error {
	digits, isNumber := number(n)
	truth, isBool := boolean(n)
	switch {
	case isNumber:
		out.WriteString(digits)
	case isBool:
		out.WriteString(strconv.FormatBool(truth))
	case isNull(n):
		out.WriteString("null")
	case n.ShortTag() == "!!float" && notFinite.MatchString(n.Value):
		return errorAt(n, "%s is not a finite number", n.Value)
	default:
		writeString(out, n.Value)
	}
	return nil
}

func writeString(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)    // a string always encodes
	out.Truncate(out.Len() - 1) // Encode adds a newline
}
