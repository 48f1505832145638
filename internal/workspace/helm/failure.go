package helm

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// failure is one reason for which Helm would not render a chart. At most one of its places is set.
type failure struct {
	// Message holds no value that may be a Secret's.
	Message string
	Cause   cause

	// origin and Line are a place in a file of the chart.
	origin
	Line int
	// Key is a place in Chart.yaml.
	Key objpath.Path
	// Value is a place in the values.
	Value objpath.Path
	// Layer is the index of a layer of values that cannot be read.
	Layer *int
}

// cause says what it would take to mend a failure, and so whether it is certain.
type cause int

const (
	// causeFiles is a fault of the files, whatever the values are.
	causeFiles cause = iota
	// causeValues is one that other values might mend.
	causeValues
	// causeUnset is a value that the schema wants, and that nobody has given.
	causeUnset
	// causeAsks is the chart's own `required` or `fail`.
	causeAsks
	// causeAsksOfCluster is one in a template that reads what the cluster serves, which we know only in part.
	causeAsksOfCluster
	// causeUnfinished is a Chart.yaml that some tool is to fill in first.
	causeUnfinished
	// causeUnreadable is a file that cannot be opened, and causeTooLarge a folder past the limits.
	causeUnreadable
	causeTooLarge
)

var (
	makesSecret = regexp.MustCompile(`kind["']?\s*:?\s*["']?(?:Secret\b|\{\{)`).Match
	// unfinished matches the placeholders of shells, templates, Maven and sed, in a line that is no comment.
	unfinished = regexp.MustCompile(`(?m)^[^#\n]*(?:\$[{(A-Z]|\{\{|\{%|@[\w.]+@|%[A-Z_]+%|<[A-Za-z_-]+>|__[A-Z_]+__|(?:ersion|name): *["']?[A-Z_-]+["']?\s*$)`)
)

// loadFailure places an error of Helm's loader, which names a file only in words.
func (r *rendering) loadFailure(err error) failure {
	failed := failure{Message: withoutQuotedYAML(err.Error())}
	for _, f := range r.files {
		folder, name := path.Split(f.Name)
		switch {
		case !isChartFile(folder + chartFile):
		case name == chartFile && unfinished.Match(f.Data):
			failed.Cause = causeUnfinished
		case name == "values.yaml":
			if _, err := readValues(f.Data); err != nil {
				failed.origin, failed.Line, failed.Message = r.originOf(f.Name, f.Data), lineIn(err.Error()), err.Error()
				failed.Source = nil // no line of it is shown
				if unfinished.Match(lineOf(f.Data, failed.Line)) || lineIn(err.Error()) == 0 && bytes.Contains(f.Data, []byte(": {{")) {
					failed.Cause = causeUnfinished
				}
				return failed
			}
		}
	}
	return failed
}

// lineOf returns a line of a text, counted from 1, or nil.
func lineOf(text []byte, number int) []byte {
	lines := bytes.Split(text, []byte("\n"))
	if number < 1 || number > len(lines) {
		return nil
	}
	return bytes.TrimSuffix(lines[number-1], []byte("\r"))
}

func (r *rendering) templateFailure(err error) failure {
	parsed := parseEngineError(err.Error())
	source := r.templates[parsed.template]
	message := parsed.reason
	if r.MakesSecret && parsed.cause != causeFiles && !aboutCode.MatchString(message) {
		called := failedCall.FindString(message)
		message = called + ownWords(message[len(called):], r.templates)
	}
	message = parsed.head + message
	if parsed.cause != causeAsks && makesSecret(source) { // a password may be written in the template itself
		message = withoutLiterals(message)
	}
	failed := failure{Message: strings.Join(strings.Fields(message), " "), Cause: parsed.cause, Line: parsed.line}
	if failed.Cause == causeAsks && newReach(r.templates).mentions(parsed.template, readsVersions) {
		failed.Cause = causeAsksOfCluster
	}
	if source != nil {
		failed.origin = r.originOf(parsed.template, source)
	}
	return failed
}

// withoutLiterals keeps the names of templates. An unknown function may be a password that lacks its quotes.
func withoutLiterals(message string) string {
	var kept strings.Builder
	end := 0
	for _, match := range quotation.FindAllStringIndex(message, -1) {
		before := message[end:match[0]]
		if !namesCode.MatchString(before) && message[match[0]] != '\'' {
			kept.WriteString(before + input.Redacted)
			end = match[1]
		}
	}
	return kept.String() + message[end:]
}

var namesCode = regexp.MustCompile(`(?:include|template) $`)

// values returns what the templates see as .Values.
func (r *rendering) values() map[string]any {
	values, _ := r.top["Values"].(common.Values)
	return values
}
