package boundedtemplate

import (
	"errors"
	"strings"
	"testing"

	nfdtemplate "sigs.k8s.io/node-feature-discovery/pkg/apis/nfd/template"
)

var features = map[string]map[string][]map[string]string{
	"pci": {"device": {{"class": "0300", "vendor": "10de"}, {"class": "0200", "vendor": "8086"}}},
}

func TestOrdinaryTemplatesGiveWhatNFDGives(t *testing.T) {
	for _, text := range []string{
		`a={{ range .pci.device }}{{ .vendor }}-{{ end }}`,
		`a={{ len .pci.device }}`,
		`a={{ with first .pci.device }}{{ .class | upper | trunc 2 }}{{ else }}none{{ end }}`,
		`a={{ printf "%05d-%s" 7 (index .pci.device 0).vendor }}`,
		`a={{ $all := list }}{{ range .pci.device }}{{ $all = append $all .vendor }}{{ end }}{{ $all | uniq | sortAlpha | join "_" }}`,
		`a={{ regexReplaceAll "[0-9]+" "v1.22" "n" | replace "." "-" }}{{ repeat 3 "x" }}{{ until 3 }}{{ seq 2 }}`,
		`{{ define "one" }}{{ .vendor }}{{ end }}a={{ template "one" (last .pci.device) }}`,
		`a={{ index (dict) "missing" }}{{ index (first .pci.device) "missing" }}{{ semver "1.2.3" }}{{ (semver "1.2.3").Minor }}`,
		`a={{ toJson . }}{{ default "d" nil }}{{ range until 5 }}{{ if eq . 2 }}{{ break }}{{ end }}{{ . }}{{ end }}`,
		`a={{ .usb.device }}`,
		`a={{ fail "no" }}`,
		`a={{ upper 1 }}`,
	} {
		helper, err := nfdtemplate.NewHelper(text)
		if err != nil {
			t.Fatal(err)
		}
		want, wantErr := helper.ExpandMap(features)
		got, err := Expand(text, features)
		switch {
		case wantErr != nil && (err == nil || err.Error() != wantErr.Error()):
			t.Errorf("%s: error %v, want %v", text, err, wantErr)
		case wantErr == nil && (err != nil || got != "a="+want["a"]):
			t.Errorf("%s: got %q (%v), want %q", text, got, err, want["a"])
		}
	}
}

func TestTheHostCannotBeRead(t *testing.T) {
	for _, function := range []string{"env", "expandenv"} {
		if output, err := Expand(`{{ `+function+` "HOME" }}`, nil); err == nil {
			t.Errorf("%s gives %q", function, output)
		}
	}
	if functions()["getHostByName"] != nil {
		t.Error("a template can look up a name")
	}
}

func TestGreedyTemplatesMeetALimit(t *testing.T) {
	const big = `{{ $big := repeat 100000 "x" }}`
	for name, text := range map[string]string{
		"an empty loop":         `{{ range 9000000000000 }}{{ end }}`,
		"endless output":        big + `{{ range 1000 }}{{ $big }}{{ end }}`,
		"endless text":          `{{ range 90000 }}` + strings.Repeat("x", 100) + `{{ end }}`,
		"recursion":             `{{ define "a" }}{{ if 1 }}{{ if 1 }}{{ template "a" }}{{ end }}{{ end }}{{ end }}{{ template "a" }}`,
		"repeat":                `{{ repeat 2000000000 "x" | len }}`,
		"until":                 `{{ until 2000000000 | len }}`,
		"a count that wraps":    `{{ untilStep 9223372036854775800 9223372036854775807 5 | len }}`,
		"seq":                   `{{ seq 1 2000000000 | len }}`,
		"indent":                `{{ repeat 50000 "\n" | indent 50000 | len }}`,
		"random text":           `{{ randAlpha 2000000000 | len }}`,
		"doubling":              `{{ $a := "x" }}{{ range 40 }}{{ $a = print $a $a }}{{ end }}`,
		"replace":               big + `{{ replace "" $big $big | len }}`,
		"a regular expression":  big + `{{ regexReplaceAll "" $big $big | len }}`,
		"join":                  big + `{{ until 50000 | join $big | len }}`,
		"padding":               `{{ printf "%999999d" (until 5000) | len }}`,
		"padding by argument":   `{{ printf "%*d" 999999 (until 5000) | len }}`,
		"a list of shared ones": `{{ $a := list 1 }}{{ range 60 }}{{ $a = list $a $a }}{{ end }}{{ $a }}`,
		"a dict of itself":      `{{ $a := dict }}{{ $_ := set $a "a" $a }}{{ $a }}`,
		"a shared dict grows":   big + `{{ $d := dict }}{{ $a := list $d }}{{ range 12 }}{{ $a = list $a $a }}{{ end }}{{ $_ := set $d "k" $big }}{{ $a }}`,
		"many small values":     big + `{{ range 10000 }}{{ $_ := upper $big }}{{ end }}`,
	} {
		_, err := Expand(text, nil)
		if _, limited := errors.AsType[*LimitError](err); !limited {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
