package input

import (
	"bytes"
	"slices"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// Start is the position of the document's first content.
func (d *Document) Start() finding.Place {
	return d.position(d.firstLine(), 0)
}

func (d *Document) firstLine() int {
	number := 0
	for line := range bytes.Lines(d.Text) {
		number++
		if content := bytes.TrimSpace(line); len(content) > 0 && content[0] != '#' {
			return number
		}
	}
	return 1
}

// Locate returns the position of the value at path: for a map entry, of its key.
// If there is no such value it is that of the nearest parent, and exact is false.
func (d *Document) Locate(path objpath.Path) (position finding.Place, exact bool) {
	at, node, found := d.follow(path)
	if at == nil {
		return d.Start(), len(path) == 0
	}
	position = d.position(at.Line, at.Column)
	if at != node && position.Excerpt == "" && position.Column > 0 && d.HoldsSecret() {
		position.Excerpt = secretEntry(path[:found], position.Column, at, node)
	}
	return position, found == len(path)
}

// IsQuoted reports whether the value at path is written as a string, whatever it spells.
func (d *Document) IsQuoted(path objpath.Path) bool {
	_, node, found := d.follow(path)
	return found > 0 && found == len(path) && node.Style != 0
}

// Embedded returns the YAML documents within the block scalar at path, placed in the file; nil for another value.
func (d *Document) Embedded(path objpath.Path) []*Document {
	_, node, found := d.follow(path)
	if found == 0 || found < len(path) || node.Style != yamlnode.LiteralStyle {
		return nil
	}
	d.scan()
	lines := d.lines[min(node.Line, len(d.lines)):]
	lines = lines[:min(strings.Count(strings.TrimRight(node.Value, "\n"), "\n")+1, len(lines))]
	documents := Split(d.File, bytes.Join(lines, nil))
	for _, document := range documents {
		document.Line += d.Line + node.Line - 1
		document.malformed = d.HoldsSecret() // so that a patch with no kind shows nothing
	}
	return documents
}

// follow returns the node to point at and the value, as far along the path as they exist.
func (d *Document) follow(path objpath.Path) (at, value *yamlnode.Node, steps int) {
	if len(path) == 0 || d.root() == nil {
		return nil, nil, 0
	}
	value = d.root()
	for _, step := range path {
		mark, next := child(value, step)
		if mark == nil {
			break
		}
		at, value, steps = mark, next, steps+1
	}
	return at, value, steps
}

func (d *Document) scan() {
	d.scanText.Do(func() {
		d.lines, d.excerpts = slices.Collect(bytes.Lines(d.Text)), slices.Collect(strings.Lines(string(d.Text)))
	})
}

// root parses the node tree, which is only worth its cost when there is something to point at.
func (d *Document) root() *yamlnode.Node {
	d.parseTree.Do(func() {
		var document yamlnode.Node
		if yamlnode.Unmarshal(d.Text, &document) == nil && len(document.Content) > 0 {
			d.tree = document.Content[0]
		}
	})
	return d.tree
}

// child returns the node to point at for a step, and the node to go on from.
func child(node *yamlnode.Node, step objpath.Step) (mark, value *yamlnode.Node) {
	if node.Kind == yamlnode.AliasNode {
		node = node.Alias
	}
	switch {
	case step.IsIndex && node.Kind == yamlnode.SequenceNode && step.Index < len(node.Content):
		return node.Content[step.Index], node.Content[step.Index]
	case !step.IsIndex && node.Kind == yamlnode.MappingNode:
		return entry(node, step.Key, map[*yamlnode.Node]bool{})
	}
	return nil, nil
}

// entry looks from the end, since the last of two equal keys wins, and through merge keys.
func entry(node *yamlnode.Node, key string, seen map[*yamlnode.Node]bool) (mark, value *yamlnode.Node) {
	if node.Kind == yamlnode.AliasNode {
		node = node.Alias
	}
	if seen[node] {
		return nil, nil
	}
	seen[node] = true
	if node.Kind == yamlnode.SequenceNode {
		for _, merged := range node.Content {
			if mark, value := entry(merged, key, seen); mark != nil {
				return mark, value
			}
		}
		return nil, nil
	}
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		name, value := node.Content[i], node.Content[i+1]
		if name.Tag == "!!merge" {
			if mark, value := entry(value, key, seen); mark != nil {
				return mark, value
			}
		} else if name.Value == key || (key == "true" || key == "false") && asBoolean(name) == key {
			return name, value
		}
	}
	return nil, nil
}

// asBoolean returns "true" or "false" for a plain scalar that YAML 1.1 reads as one, else "".
func asBoolean(node *yamlnode.Node) string {
	if node.Kind != yamlnode.ScalarNode || node.Style != 0 || len(node.Value) > len("false") {
		return ""
	}
	if data, err := yaml.YAMLToJSON([]byte(node.Value)); err == nil && slices.Contains([]string{"true", "false"}, string(data)) {
		return string(data)
	}
	return ""
}

// position turns a place within the document into one within the file.
// Column 0 stands for the first character that is not a space.
func (d *Document) position(line, column int) finding.Place {
	d.scan()
	text, found := "", min(line, len(d.lines))
	if found > 0 {
		text = strings.TrimRight(d.excerpts[found-1], "\r\n")
	}
	if column == 0 {
		column = len(text) - len(strings.TrimLeft(text, " ")) + 1
	}
	if found <= 1 && d.Column > 1 {
		text, column = strings.Repeat(" ", d.Column-1)+text, column+d.Column-1
	}
	position := finding.Place{File: d.File, Line: d.Line + max(found, 1) - 1, Column: column, Excerpt: text}
	if d.template != nil {
		position = d.template.locate(position)
	}
	position.Excerpt = d.excerpt(position.Excerpt)
	return position
}
