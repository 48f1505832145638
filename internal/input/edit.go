package input

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	yamlnode "go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Edit sets one entry of a map in a document.
type Edit struct {
	Document *Document
	Map      objpath.Path
	Key      string
	Value    any
}

// Apply makes edits to the file that their documents were read from, and keeps
// the rest of its text: comments, anchors, spacing. It reads the result back,
// and fails unless that differs from the original in just the edits.
func Apply(file []byte, edits []Edit) ([]byte, error) {
	text, marked := bytes.CutPrefix(file, []byte("\ufeff"))
	if !utf8.Valid(text) {
		return nil, errors.New("only a UTF-8 file can be rewritten")
	}
	var splices []splice
	for _, edit := range edits {
		d := edit.Document
		if !bytes.HasPrefix(text[min(d.offset, len(text)):], d.Text) {
			return nil, errors.New("it has changed since it was read")
		}
		s, err := edit.splice()
		if err != nil {
			return nil, err
		}
		if s.start, s.end = s.start+d.offset, s.end+d.offset; bytes.Contains(text, []byte("\r\n")) {
			s.text = strings.ReplaceAll(s.text, "\n", "\r\n")
		}
		splices = append(splices, s)
	}
	slices.SortFunc(splices, func(a, b splice) int { return cmp.Compare(b.start, a.start) })
	edited := slices.Clone(text)
	for _, s := range splices {
		edited = slices.Replace(edited, s.start, min(s.end, len(edited)), []byte(s.text)...)
	}
	if !holdsOnly(text, edited, edits) {
		return nil, errors.New("the change cannot be made without touching other values, perhaps through an anchor; make it by hand")
	}
	if marked {
		edited = slices.Concat([]byte("\ufeff"), edited)
	}
	return edited, nil
}

func holdsOnly(original, edited []byte, edits []Edit) bool {
	return slices.EqualFunc(Split("", original), Split("", edited), func(before, after *Document) bool {
		want, _ := before.Value()
		for _, edit := range edits {
			if edit.Document.offset == before.offset {
				var value any
				data, _ := json.Marshal(edit.Value) // splice has marshalled it once already
				_ = utiljson.Unmarshal(data, &value)
				edit.Map.Key(edit.Key).Set(want, value)
			}
		}
		got, _ := after.Value()
		return reflect.DeepEqual(want, got)
	})
}

// splice replaces a range of bytes.
type splice struct {
	start, end int
	text       string
}

func (e Edit) splice() (splice, error) {
	d := e.Document
	_, node, found := d.follow(e.Map)
	if found == 0 || found < len(e.Map) || node.Kind != yamlnode.MappingNode || len(node.Content) == 0 {
		position, _ := d.Locate(e.Map)
		return splice{}, fmt.Errorf("line %d is not written out as a map", position.Line)
	}
	data, err := json.Marshal(e.Value)
	if err != nil {
		return splice{}, err
	}
	last, present := len(node.Content)-2, false
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == e.Key {
			last, present = i, true
		}
	}
	key := node.Content[last]
	start := d.offsetOf(key)

	if node.Style == yamlnode.FlowStyle {
		entry := fmt.Sprintf("%q: %s", e.Key, data)
		end := start + len(bytes.TrimRight(d.Text[start:start+flowEntryLength(d.Text[start:])], " \t\r\n"))
		if present {
			return splice{start, end, entry}, nil
		}
		return splice{end, end, ", " + entry}, nil
	}

	block, err := yaml.Marshal(map[string]json.RawMessage{e.Key: data})
	margin := "\n" + strings.Repeat(" ", key.Column-1)
	entry := strings.ReplaceAll(strings.TrimSuffix(string(block), "\n"), "\n", margin)
	end := d.blockEntryEnd(key)
	if present {
		return splice{start, end, entry}, err
	}
	return splice{end, end, margin + entry}, err
}

func (d *Document) offsetOf(node *yamlnode.Node) int {
	d.scan()
	offset := 0
	for _, line := range d.lines[:node.Line-1] {
		offset += len(line)
	}
	line := []rune(string(d.lines[node.Line-1]))
	return offset + len(string(line[:min(node.Column-1, len(line))]))
}

// blockEntryEnd returns the end of the last line that is indented under a key.
func (d *Document) blockEntryEnd(key *yamlnode.Node) int {
	offset, end := 0, 0
	for i, line := range d.lines {
		content := bytes.TrimLeft(bytes.TrimRight(line, "\r\n"), " ")
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		switch under := indent >= key.Column || indent == key.Column-1 && bytes.HasPrefix(content, []byte("- ")); {
		case i < key.Line-1 || len(content) == 0 || content[0] == '#' && !under:
		case i == key.Line-1 || under:
			end = offset + indent + len(content)
		default:
			return end
		}
		offset += len(line)
	}
	return end
}

// flowEntryLength returns the bytes up to the comma or brace that ends an entry of a flow map.
func flowEntryLength(text []byte) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case (c == '"' || c == '\'') && (i == 0 || strings.IndexByte(" \t\n[{:,'", text[i-1]) >= 0):
			quote = c
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}'):
			return i
		case c == '}' || c == ']':
			depth--
		}
	}
	return len(text)
}
