package input

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
)

// Item is one object of the input, or a document that should have held one.
type Item struct {
	// Exactly one of Object and Fault is set.
	Object *unstructured.Unstructured
	Fault  *finding.Finding

	Document *Document
	// Root is where the object lies within Document: not the top, for an item of a List.
	Root objpath.Path
	// Origin, if set, knows the files that the object was built from.
	Origin func(objpath.Path) finding.Place

	// Gaps holds the values that only whoever deploys the object knows.
	Gaps []Gap
	// Assumptions says what we took on trust in reading it.
	Assumptions []finding.Assumption
}

// Gap is a value that we cannot see: an unresolved placeholder, or ciphertext.
type Gap struct {
	Path objpath.Path
	// What names it in a sentence: "${DOMAIN}, which has no value".
	What string
	// Doubt is that of a verdict which rests on the value.
	Doubt finding.Doubt
}

// Unreadable returns the item for a file or build that gave no object.
func Unreadable(fault *finding.Finding) *Item {
	return &Item{Document: &Document{File: fault.File}, Fault: fault}
}

// Locate returns the position of a field of the object, or of its nearest parent.
func (i *Item) Locate(path objpath.Path) finding.Place {
	if i.Origin != nil {
		return i.Origin(path)
	}
	position, _ := i.Document.Locate(slices.Concat(i.Root, path))
	return position
}

// Start is Locate(nil) less the excerpt, which is most of its cost.
func (i *Item) Start() (file string, line int) {
	if d := i.Document; i.Origin == nil && len(i.Root) == 0 && d.template == nil {
		return d.File, d.Line + d.firstLine() - 1
	}
	position := i.Locate(nil)
	return position.File, position.Line
}

// IsFirst reports whether the item is the first of a file's document, and so the one to answer for that document's text.
func (i *Item) IsFirst() bool {
	return i.Origin == nil && !slices.ContainsFunc(i.Root, func(step objpath.Step) bool { return step.Index > 0 })
}

// LostText is that of the item's document, for its first item alone.
func (i *Item) LostText() *finding.Finding {
	if !i.IsFirst() {
		return nil
	}
	return i.Document.LostText()
}

// Manifest is what a file holds.
type Manifest struct {
	File
	Items []*Item
	// Skip says why the file is not for the API server. It then has no items.
	Skip string
}

// Reasons to skip a file.
const (
	skipNotObject = "not a Kubernetes object"
	SkipEmpty     = "empty"
)

// Parse reads the objects of a file, with Lists flattened.
// A file with nothing that looks like an object is skipped, unless it was named and does not parse.
func Parse(file File, data []byte) Manifest {
	documents := Split(file.Path, data)
	if file.Path == Stdin {
		honourSourceComments(documents)
	}
	return parse(file, documents)
}

// manyDocuments is enough to share one file among the cores. Smaller files are shared out whole.
const manyDocuments = 32

func parse(file File, documents []*Document) Manifest {
	manifest := Manifest{File: file}
	meant, unparsed := false, false
	values, faults := make([]any, len(documents)), make([]*finding.Finding, len(documents))
	read := func(i int) {
		document := documents[i]
		if excess := pastLimit(document.Text); excess != "" && !file.IsState {
			faults[i] = finding.Refusal(finding.Place{File: document.File, Line: document.Line, Column: 1}, excess)
		} else {
			values[i], faults[i] = document.Value()
		}
	}
	if len(documents) > manyDocuments {
		parallel.Each(len(documents), read)
	} else {
		for i := range documents {
			read(i)
		}
	}
	for i, document := range documents {
		value, fault := values[i], faults[i]
		switch {
		case fault != nil:
			manifest.Items = append(manifest.Items, &Item{Document: document, Fault: document.redact(fault)})
			unparsed = true
		case value != nil:
			manifest.Items = append(manifest.Items, Flatten(document, nil, value)...)
			meant = meant || looksLikeObject(value)
		}
	}
	switch {
	case len(manifest.Items) == 0:
		manifest.Skip = SkipEmpty
	case !meant && (!unparsed || !file.Named && !slices.ContainsFunc(documents, mentionsKind)):
		manifest.Items, manifest.Skip = nil, skipNotObject
	}
	return manifest
}

// looksLikeObject also holds for an object that lacks one of apiVersion and kind.
func looksLikeObject(value any) bool {
	if items, ok := value.([]any); ok {
		return len(items) > 0 && isObject(items[0])
	}
	fields, _ := value.(map[string]any)
	marks := 0
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		if _, ok := fields[key]; ok {
			marks++
		}
	}
	return marks >= 2
}

func isObject(value any) bool {
	fields, _ := value.(map[string]any)
	return fields["apiVersion"] != nil && fields["kind"] != nil && fields["metadata"] != nil
}

// mentionsKind ignores NULs, so that UTF-16 with no byte order mark is refused and not passed over.
func mentionsKind(document *Document) bool {
	data := bytes.ReplaceAll(document.Text, []byte{0}, nil)
	return bytes.Contains(data, []byte("apiVersion")) && bytes.Contains(data, []byte("kind"))
}

// Flatten returns the object that lies at root in a document or, for a List, its items.
func Flatten(document *Document, root objpath.Path, value any) []*Item {
	item := &Item{Document: document, Root: root}
	refuse := func(message string) []*Item {
		item.Fault = finding.Refusal(item.Locate(nil), message)
		return []*Item{item}
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return refuse("invalid object to validate: an object is a map with apiVersion and kind")
	}
	object := &unstructured.Unstructured{Object: fields}
	var missing []string
	if object.GetAPIVersion() == "" {
		missing = append(missing, "apiVersion not set")
	}
	if object.GetKind() == "" {
		missing = append(missing, "kind not set")
	}
	if strings.HasPrefix(object.GetKind(), encryptedPrefix) {
		item.Fault = finding.Encrypted.At(item.Locate(nil), "the whole document is encrypted")
		return []*Item{item}
	}
	if len(missing) > 0 {
		return refuse(strings.Join(missing, ", "))
	}

	listed, isList := fields["items"]
	if !isList {
		item.Object = object
		return []*Item{item}
	}
	members, ok := listed.([]any)
	if !ok && listed != nil {
		return refuse("an object with a top-level `items` is read as a List, but `items` is not a list")
	}
	var items []*Item
	for i, member := range members {
		if member, ok := member.(map[string]any); ok && member["apiVersion"] == nil && member["kind"] == nil {
			member["apiVersion"], member["kind"] = object.GetAPIVersion(), strings.TrimSuffix(object.GetKind(), "List")
		}
		items = append(items, Flatten(document, root.Key("items").Index(i), member)...)
	}
	return items
}

var quotedInput = regexp.MustCompile("(invalid map key|unsupported map key|unknown anchor|anchor|cannot decode|cannot unmarshal|invalid character|unsupported value)(?s:.*)")

// redact drops the part of a parser's error that quotes the input, if that may be a Secret's.
func (d *Document) redact(fault *finding.Finding) *finding.Finding {
	if quotedInput.MatchString(fault.Message) && d.HoldsSecret() {
		fault.Message = quotedInput.ReplaceAllString(fault.Message, "$1 "+Redacted)
	}
	return fault
}
