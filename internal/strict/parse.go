package strict

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/text"
)

// parse returns the document as a tree free of aliases, merge keys and duplicate keys.
func parse(data []byte) (*yaml.Node, *Error) {
	if len(data) > MaxFile {
		return nil, &Error{Err: fmt.Errorf("the file is larger than the limit of %v", Size(MaxFile))}
	}
	data = text.Decode(data)
	if line := firstNotUnicode(data); line > 0 {
		return nil, &Error{Line: line, Err: errors.New("this line is not UTF-8; save the file as UTF-8")}
	}
	if countMarks(data) > maxMarks {
		return nil, &Error{Err: fmt.Errorf("the file has too many values: the limit is %d commas, colons, dashes and opening brackets", maxMarks)}
	}
	read := parseYAML
	if json.Valid(data) {
		read = parseJSON // the YAML parser refuses some JSON, such as escaped surrogate pairs
	}
	root, err := read(data)
	if err != nil {
		return nil, err
	}
	if isNull(root) {
		return nil, &Error{Err: errEmpty}
	}
	return new(expander).expand(root, 0, nil)
}

// countMarks counts what may start a value. The parser builds a whole tree before anything can be checked.
func countMarks(data []byte) (n int) {
	for _, mark := range []byte(",:-?[{") {
		n += bytes.Count(data, []byte{mark})
	}
	return n
}

var errEmpty = errors.New("the file is empty")

// firstNotUnicode returns the first line that is not UTF-8, or 0.
func firstNotUnicode(data []byte) (number int) {
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return number
		}
	}
	return 0
}

// falseSpace matches a character that looks like the space of an indent, or like that after a colon or a dash.
// Text pasted from a web page has them.
var falseSpace = regexp.MustCompile(`(?:^[ -]*|:)([^\P{Zs} ]|[\x{200b}\x{feff}])`)

// checkSpaces refuses such a character in some text of a line.
func checkSpaces(part string, line int) *Error {
	if !strings.ContainsFunc(part, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return nil
	}
	found := falseSpace.FindStringSubmatch(part)
	if found == nil {
		return nil
	}
	return &Error{Line: line, Err: fmt.Errorf("this line has a no-break or other special space (%U) where YAML needs a plain one; type the space again",
		[]rune(found[1])[0])}
}

func parseYAML(data []byte) (*yaml.Node, *Error) {
	if bytes.Count(data, []byte("%TAG")) > maxDirectives {
		return nil, &Error{Err: fmt.Errorf("the file has more than %d %%TAG directives", maxDirectives)}
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Error{Err: errEmpty}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(data, err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, errorAt(&document, "a second document starts here; a file holds one")
		default:
			root = document.Content[0]
		}
	}
}

var syntaxMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

func syntaxError(data []byte, err error) *Error {
	parts := syntaxMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause := parts[2]
	// The parser may only stumble over a false space on the next line.
	number := 0
	for written := range strings.Lines(string(data)) {
		number++
		if err := checkSpaces(written, number); err != nil && !strings.HasPrefix(strings.TrimSpace(written), "#") && number <= line+1 {
			return err
		}
	}
	switch {
	case strings.Contains(cause, "cannot start any token") && bytes.Contains(data, []byte("\n\t")):
		cause += " (indent with spaces, not tabs)"
	case strings.Contains(cause, "cannot start any token"):
		cause += " (put quotes round a value that starts with `, @ or %)"
	case strings.Contains(cause, "sequence entries are not allowed"):
		cause += ` (a dash alone needs quotes: "-")`
	case strings.Contains(cause, "mapping values are not allowed"):
		cause += ` (check the indentation, and put quotes round a value that holds ": ")`
	case strings.Contains(cause, "alphabetic or numeric"), strings.Contains(cause, "unknown anchor"):
		cause += " (put quotes round a value that starts with * or &)"
	}
	return &Error{Line: line, Err: errors.New("not valid YAML: " + cause)}
}

// parseJSON reads data, which must be valid JSON.
func parseJSON(data []byte) (*yaml.Node, *Error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, offset := 1, int64(0); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Content[0], nil
		} else if err != nil {
			return nil, &Error{Line: line, Err: err}
		}
		line += bytes.Count(data[offset:decoder.InputOffset()], []byte("\n"))
		offset = decoder.InputOffset()
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		n, parent := jsonNode(token), open[len(open)-1]
		n.Line = line
		parent.Content = append(parent.Content, n)
		if n.Kind != yaml.ScalarNode {
			open = append(open, n)
		}
	}
}

func jsonNode(token json.Token) *yaml.Node {
	switch token := token.(type) {
	case json.Delim:
		if token == '{' {
			return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"}
		}
		return &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token, Style: yaml.DoubleQuotedStyle}
	case json.Number:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!float", Value: token.String()}
	case bool:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: strconv.FormatBool(token)}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
}

// expander copies a tree, replacing each alias by what it stands for.
type expander struct{ added int }

// expand copies n. The alias is the outermost one being expanded, if any.
func (e *expander) expand(n *yaml.Node, depth int, alias *yaml.Node) (*yaml.Node, *Error) {
	if depth > maxDepth {
		return nil, errorAt(n, "values are nested more than %d deep", maxDepth)
	}
	if alias != nil {
		e.added += nodeCost + len(n.Value)
		if e.added > maxExpansion {
			return nil, errorAt(alias, "aliases expand to more than the limit of %v", Size(maxExpansion))
		}
	}
	if n.Kind == yaml.AliasNode {
		if alias == nil {
			alias = n
		}
		return e.expand(n.Alias, depth+1, alias)
	}
	if !strings.HasPrefix(n.ShortTag(), "!!") {
		return nil, errorAt(n, "unknown tag %q (put quotes round a value that starts with !)", spelling.Excerpt(n.Tag))
	}
	if n.Kind == yaml.ScalarNode && n.Style == 0 {
		return n, checkSpaces(n.Value, n.Line)
	}
	if n.Kind == yaml.ScalarNode {
		return n, nil
	}
	copied := &yaml.Node{Kind: n.Kind, Line: n.Line, Content: make([]*yaml.Node, len(n.Content))}
	for i, child := range n.Content {
		var err *Error
		copied.Content[i], err = e.expand(child, depth+1, alias)
		if err != nil {
			return nil, err
		}
	}
	if n.Kind == yaml.MappingNode {
		return copied, flatten(copied)
	}
	return copied, nil
}

// flatten checks a mapping's keys and applies its merge keys (<<).
func flatten(mapping *yaml.Node) *Error {
	var own, merged []*yaml.Node
	lines := make(map[string]int, len(mapping.Content)/2)
	for key, value := range pairs(mapping) {
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return errorAt(key, "a key must be text, not %s", describe(key))
		case repeated:
			return errorAt(key, "duplicate key %q; it is first set on line %d", spelling.Excerpt(key.Value), first)
		case key.Tag != "!!merge":
			own = append(own, key, value)
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
		lines[key.Value] = key.Line
	}
	mapping.Content = nil
	for _, other := range merged {
		if other.Kind != yaml.MappingNode {
			return errorAt(mapping, "<< merges mappings, not %s", describe(other))
		}
		for key, value := range pairs(other) {
			if _, set := lines[key.Value]; !set {
				lines[key.Value] = key.Line
				mapping.Content = append(mapping.Content, key, value)
			}
		}
	}
	mapping.Content = append(mapping.Content, own...)
	return nil
}
