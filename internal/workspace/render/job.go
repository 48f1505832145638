package render

import "github.com/kubeverdict/kubeverdict/internal/finding"

// Job is one thing to build.
type Job struct {
	// Folder is absolute.
	Folder string
	// Chart is nil for a kustomization.
	Chart *Chart
}

// Chart is how to render a chart.
type Chart struct {
	Namespace string
	// Values holds YAML texts and Set holds Helm's --set arguments, both in rising precedence.
	Values      [][]byte
	Set         []string
	KubeVersion string
	APIVersions []string
}

// Output is what a Job gave.
type Output struct {
	Files   []File
	Failure *Failure
}

// File is what one template rendered to, or one object of a kustomization.
type File struct {
	// Name is the source file, relative to the Job's Folder.
	Name string
	Text []byte
	// Template is the source of a chart's file, which may have come out of an archive.
	Template []byte
}

// Failure is why a Job gave nothing.
type Failure struct {
	Message string
	// Name and Line are where, if that is known.
	Name string
	Line int
	// Uncertain is set when it may build elsewhere, or with other values.
	Uncertain bool
}

var build = Task[Job, Output]{Name: "build", Do: func(job Job) Output {
	if job.Chart != nil {
		return renderChart(job.Folder, job.Chart)
	}
	return buildKustomization(job.Folder)
}}

var errOffline = ErrOffline

// Run builds a chart or a kustomization.
func (p *Pool) Run(job Job) Output {
	output, stopped := build.Run(p, job, finding.Place{})
	if stopped != nil {
		output.Failure = &Failure{Message: stopped.Message, Uncertain: true}
	}
	return output
}
