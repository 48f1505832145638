package input

import (
	"errors"
	"fmt"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// OwnVersion is the format of kubeverdict's own files and reports.
const OwnVersion = "kubeverdict/v1"

// Header starts each of them.
type Header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// Own is a document in one of kubeverdict's own formats.
type Own struct {
	*Document
	Decoded any
}

// ErrorAt returns an error at the line of a field.
func (o *Own) ErrorAt(path objpath.Path, format string, args ...any) error {
	position, _ := o.Locate(path)
	return finding.Refusal(position, fmt.Sprintf(format, args...))
}

// ReadOwn decodes a file that holds one document of the given kind.
func (f File) ReadOwn(kind string, into any) (*Own, error) {
	data, err := f.Read(strings.NewReader(""))
	if err != nil {
		return nil, err
	}
	var own *Own
	for _, document := range Split(f.Path, data) {
		value, fault := document.Value()
		switch {
		case fault != nil:
			return nil, fault
		case value != nil && own != nil:
			return nil, finding.Refusal(document.Start(), "a "+kind+" is one document")
		case value != nil:
			own = &Own{document, value}
		}
	}
	if own == nil {
		return nil, fmt.Errorf("%s is empty; it must start with `apiVersion: %s` and `kind: %s`", f.Path, OwnVersion, kind)
	}
	return own, own.Decode(kind, into)
}

// Decode checks the header, and refuses keys that are unknown or written twice.
func (o *Own) Decode(kind string, into any) error {
	for _, header := range [][2]string{{"apiVersion", OwnVersion}, {"kind", kind}} {
		if value, _ := objpath.Of(header[0]).Get(o.Decoded); value != header[1] {
			return o.ErrorAt(objpath.Of(header[0]), "this release reads `%s: %s` here, not %s", header[0], header[1], describeValue(value))
		}
	}
	for _, oddity := range o.Oddities() {
		if oddity.Rule != BooleanKey.Name {
			return finding.Refusal(oddity.Place, oddity.Message)
		}
	}
	data, fault := o.JSON()
	if fault != nil {
		return fault
	}
	unknown, err := strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
	if err != nil {
		return o.explain(err, into)
	}
	for i, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			path, _ := objpath.Resolve(field.FieldPath(), o.Decoded)
			unknown[i] = o.ErrorAt(path, "%v", err)
		}
	}
	return errors.Join(unknown...)
}
