package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// WriteWitnesses writes a test for each forgeable label of the report, and notes its name there.
// The test passes for as long as the forgery works.
func (a *Audit) WriteWitnesses(report *Report, folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	taken := map[string]int{}
	for i, f := range report.Findings {
		if f.forgery == nil {
			continue
		}
		text, err := yaml.Marshal(a.forgeries().Witness(f.forgery))
		if err != nil {
			return err
		}
		const longest = 200
		name := strings.Trim(notInFileName.ReplaceAllString(strings.ToLower(f.Label+" "+f.Route), "-"), "-")
		if name = name[max(len(name)-longest, 0):]; taken[name] > 0 {
			taken[name]++
			name = fmt.Sprint(name, "-", taken[name])
		}
		taken[name]++
		report.Findings[i].Witness = filepath.Join(folder, name+".yaml")
		if err := os.WriteFile(report.Findings[i].Witness, text, 0o666); err != nil {
			return err
		}
	}
	return nil
}
