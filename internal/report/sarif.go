package report

import (
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// The part of SARIF 2.1.0 that we write.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		ColumnKind string        `json:"columnKind"`
		Results    []sarifResult `json:"results"`
	}
	sarifRule struct {
		ID          string    `json:"id"`
		Description sarifText `json:"shortDescription"`
		Full        sarifText `json:"fullDescription"`
		Help        sarifText `json:"help"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID    string           `json:"ruleId"`
		Level     finding.Severity `json:"level"`
		Message   sarifText        `json:"message"`
		Locations []sarifLocation  `json:"locations"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				Line   int `json:"startLine"`
				Column int `json:"startColumn,omitempty"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

// In a SARIF message, square brackets make a link, and braces a placeholder.
var escapeSARIF = strings.NewReplacer(`](`, `\](`, "{", "{{", "}", "}}")

// SARIF writes a log for code scanning. It leaves out what is suppressed, since GitHub would raise an alert for that too.
func SARIF(w io.Writer, report *check.Report) error {
	var rules []*finding.Rule
	for _, rule := range check.Rules() {
		rules = append(rules, rule.Rule)
	}
	return writeSARIF(w, rules, distinct(report.Entries))
}

func writeSARIF(w io.Writer, rules []*finding.Rule, problems []listed) error {
	run := sarifRun{ColumnKind: "unicodeCodePoints", Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name = "kubeverdict"
	for _, rule := range rules {
		help := strings.TrimSpace(rule.Help + " " + rule.Remedy)
		driver.Rules = append(driver.Rules, sarifRule{ID: rule.Name, Description: sarifText{rule.Summary}, Full: sarifText{rule.Summary + " " + help}, Help: sarifText{help}})
	}
	for _, problem := range problems {
		var at sarifLocation
		at.Physical.Artifact.URI = fileURI(problem.File)
		at.Physical.Region.Line, at.Physical.Region.Column = max(problem.Line, 1), problem.Column
		result := sarifResult{
			RuleID: problem.Rule, Level: problem.Severity, Locations: []sarifLocation{at},
			Message: sarifText{escapeSARIF.Replace(Printable(problem.about + ": " + problem.Text()))},
		}
		run.Results = append(run.Results, result)
	}
	return JSON(w, sarifLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}})
}

func fileURI(path string) string {
	uri := url.URL{Path: filepath.ToSlash(path)}
	if filepath.IsAbs(path) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	return uri.String()
}
