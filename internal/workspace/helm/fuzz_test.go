package helm

import (
	"strings"
	"testing"
)

func FuzzParseEngineError(f *testing.F) {
	f.Add("execution error at (web/templates/a.yaml:3:7): a name is required")
	f.Add(`parse error at (web/templates/a.yaml:9): function "nope" not defined`)
	f.Add(`template: web/templates/a.yaml:2:4: executing "web/templates/a.yaml" at <include "x" .>: error calling include: template: web/templates/_x.tpl:1:3: executing "x" at <.Values.a.b>: nil pointer`)
	f.Fuzz(func(t *testing.T, text string) {
		if parsed := parseEngineError(text); parsed.line < 0 || parsed.line > 0 && parsed.template == "" || !strings.Contains(text, ":") && parsed.template != "" {
			t.Errorf("%q is placed at %s:%d", text, parsed.template, parsed.line)
		}
	})
}
