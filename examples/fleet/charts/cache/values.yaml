host: ""
